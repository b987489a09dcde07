"""Chooses the objects that a bundle carries: validation objects that its model is surest of."""

from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from beltwatch.data.frames import FrameSet, StoredFrame
from beltwatch.inference.belt import Belt
from beltwatch.inference.cutouts import Cutout
from beltwatch.inference.detections import Detections
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.vision.geometry import box_ious, warp_boxes

_COUNT = 4
_LARGEST = 0.6  # of the view: a larger object cannot ride along an edge
_SAME_OBJECT = 0.5  # IoU
_Found = tuple[float, StoredFrame, str, np.ndarray]


def choose_cutouts(
    frames: FrameSet, found: list[Detections], thresholds: dict[str, float], root: Path
) -> list[Cutout]:
    """The classes take turns, and no clip gives two of one class."""
    by_class = defaultdict[str, dict[tuple[str, str], _Found]](dict)
    for frame, detections in zip(frames.frames, found, strict=True):
        for box, overlaps in zip(
            frame.boxes or (), box_ious(frame.xyxy, detections.xyxy), strict=True
        ):
            is_it = (overlaps > _SAME_OBJECT) & np.isin(detections.labels, box.label)
            score = float(detections.scores[is_it].max(initial=0))
            best = by_class[box.label].get((frame.camera, frame.clip), (0,))[0]
            if score >= thresholds.get(box.label, np.inf) and score > best:
                place = warp_boxes(np.array([box.xyxy]), _to_belt(frames, frame))[0]
                if (np.abs(place - 0.5) < 0.48).all() and (place[2:] - place[:2]).max() < _LARGEST:
                    by_class[box.label][frame.camera, frame.clip] = score, frame, box.label, place
    ranked = [sorted(own.values(), key=lambda each: -each[0]) for own in by_class.values() if own]
    ranked.sort(key=lambda own: -own[0][0])
    chosen = [each for each in chain(*zip_longest(*ranked)) if each][:_COUNT]
    return [
        Cutout.of(label, frame.read(root), place, np.linalg.inv(_to_belt(frames, frame)))
        for _, frame, label, place in chosen
    ]


def _to_belt(frames: FrameSet, frame: StoredFrame) -> np.ndarray:
    return BeltView(Belt.of(frames.polygon(frame), frame.size), frame.size).to_belt
