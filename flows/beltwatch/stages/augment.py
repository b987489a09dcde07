"""The stage that plans every training step, and draws a sample of them."""

import numpy as np

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import read_set
from beltwatch.inference.images import write_image
from beltwatch.vision.draw import contact_sheet, draw_boxes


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
