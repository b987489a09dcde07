"""All that the gate measures of a bundle: on the test frames, and on the workspace's clips."""

from dataclasses import replace

from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.alarms import score_clips
from beltwatch.evaluation.scores import Scores, score_bundle
from beltwatch.inference.detector import Detector


def score_for_gate(workspace: Workspace, detector: Detector, frames: FrameSet) -> Scores:
    alarms = {} if workspace.study else score_clips(detector, workspace.clips)
    return replace(score_bundle(detector, frames, workspace.cameras), alarms=alarms)
