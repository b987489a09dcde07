"""Runs a bundle over stored frames, with the same detector that a site runs."""

import time
from pathlib import Path

import numpy as np

from beltwatch.common.parallel import in_parallel
from beltwatch.common.sampling import spread
from beltwatch.data.frames import FrameSet, StoredFrame
from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import Detections, draw_detections
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import BitDepth
from beltwatch.vision.draw import contact_sheet

LOWEST_SCORE = 0.005  # average precision needs the tail of the ranking too


def _detect(
    detector: Detector, frames: FrameSet, frame: StoredFrame, root: Path, min_score: float | None
) -> Detections:
    belt = Belt.of(frames.polygon(frame), frame.size) if frame.camera in frames.belts else None
    data, name = frame.read_bytes(root), f"{frame.camera}/{frame.name}"
    return detector.detect_file(data, name, belt, min_score, depth=BitDepth(frame.bits))


def predict(detector: Detector, frames: FrameSet, root: Path) -> list[Detections]:
    return list(
        in_parallel(
            lambda frame: _detect(detector, frames, frame, root, LOWEST_SCORE), frames.frames
        )
    )


def latency_ms(detector: Detector, frames: FrameSet, root: Path) -> float:
    """The median time from an image's bytes to its boxes, one frame at a time."""
    times = []
    for frame in spread(frames.frames, 30):
        start = time.perf_counter()
        _detect(detector, frames, frame, root, None)
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1000


def sample_sheet(detector: Detector, frames: FrameSet, root: Path) -> np.ndarray:
    """Detections on four frames of each camera."""
    pictures = [
        draw_detections(
            frame.read(root), frames.polygon(frame), _detect(detector, frames, frame, root, None)
        )
        for camera in frames.cameras[:12]
        for frame in spread(frames.of_cameras([camera]).frames, 4)
    ]
    return contact_sheet(pictures, (480, 480), 4)
