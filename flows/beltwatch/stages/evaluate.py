"""The stages that read test frames, for the gate alone."""

from dataclasses import replace

import psutil

from beltwatch.common.files import write_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.alarms import score_clips
from beltwatch.evaluation.predictions import sample_sheet
from beltwatch.evaluation.scores import Scores, score_bundle
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import write_image
from beltwatch.stages.prepare import read_set


def score_for_gate(workspace: Workspace, detector: Detector, frames: FrameSet) -> Scores:
    alarms = {} if workspace.study else score_clips(detector, workspace.clips)
    return replace(score_bundle(detector, frames, workspace.cameras), alarms=alarms)


def evaluate(workspace: Workspace, name: str) -> None:
    work, frames = workspace.work(name), read_set(workspace, "test")
    before = psutil.Process().memory_info().rss
    detector = Detector(work.bundle, threads=1)
    detector.detect([frames.frames[0].read(workspace.cameras)])
    memory = round((psutil.Process().memory_info().rss - before) / 1e6)
    scores = score_for_gate(workspace, detector, frames)
    if work.float_bundle.exists():
        unquantised = score_bundle(
            Detector(work.float_bundle, threads=1), frames, workspace.cameras
        )
        figures = {name: g.overall.map50 for name, g in unquantised.cameras.items() if g.overall}
        scores = replace(scores, float_map50=figures)
    write_json(work.scores, replace(scores, memory_mb=memory), indent=None)
    write_image(work.detections, sample_sheet(detector, frames, workspace.cameras))


def leave_out(workspace: Workspace, name: str) -> None:
    scores = {}
    if workspace.params.proof.leave_one_camera_out:
        from beltwatch.stages.train import left_out_scores  # imports torch

        scores = left_out_scores(workspace, name)
    write_json(workspace.work(name).folds, scores, indent=None)
