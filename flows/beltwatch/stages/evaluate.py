"""The stage that scores a bundle on the test frames, for the gate alone."""

from dataclasses import replace

import psutil

from beltwatch.common.files import write_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import read_set
from beltwatch.evaluation.gate_scores import score_for_gate
from beltwatch.evaluation.predictions import sample_sheet
from beltwatch.evaluation.scores import score_bundle
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import write_image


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
