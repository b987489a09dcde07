"""The stages before training."""

import numpy as np

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.common.files import read_json, write_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.data.ingest import ingest as read_cameras
from beltwatch.inference.images import write_image
from beltwatch.vision.draw import contact_sheet, draw_boxes


def read_set(workspace: Workspace, split: str) -> FrameSet:
    return read_json(FrameSet, workspace.frame_set(split))


def ingest(workspace: Workspace) -> None:
    sets = read_cameras(workspace.cameras, workspace.params.data.train_cameras)
    for split, frames in sets.items():
        write_json(workspace.frame_set(split), frames, indent=None)
        counts = (f"{c} {len(frames.of_cameras([c]).frames)}" for c in frames.cameras)
        print(f"{split} frames: {', '.join(counts)}")
    if untaught := sorted(set(sets["test"].classes) - set(sets["train"].classes)):
        print(f"No training frame holds {', '.join(untaught)}: these will count as missed.")


def augment(workspace: Workspace, name: str) -> None:
    candidate = workspace.params.candidate(name)
    settings = candidate.augment
    frames, view, work = read_set(workspace, "train"), candidate.view, workspace.work(name)
    plan = make_plan(frames, settings, view.size, candidate.epochs)
    work.folder.mkdir(parents=True, exist_ok=True)
    np.save(work.plan, plan)

    samples = Samples(frames, workspace.cameras, view, settings)
    pictures = []
    for step in make_plan(frames, settings, view.size, 1)[0, :30]:
        sample = samples.augmented(step)
        labels = [frames.classes[class_id] for class_id in sample.class_ids]
        pictures.append(draw_boxes(sample.picture, sample.belt, sample.xyxy, labels))
    write_image(
        workspace.reports / "augment" / f"{name}.jpg", contact_sheet(pictures, view.size, 6)
    )
