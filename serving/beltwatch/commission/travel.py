"""Measures which way, and how fast, the load travels."""

from dataclasses import dataclass

import cv2
import numpy as np

from beltwatch.commission.footage import Footage
from beltwatch.vision.geometry import warp_points
from beltwatch.vision.view import View

_VIEW = View(width=256, height=128, margin=0)
_LEAST_OVERLAP = 0.2  # of the view, for two frames to be matched
_LEAST_MATCH = 0.4  # correlation
_COMPASS = ["right", "down-right", "down", "down-left", "left", "up-left", "up", "up-right"]


@dataclass(frozen=True)
class Travel:
    """At the middle of the belt, in the frame as the camera gives it."""

    heading: str
    direction: tuple[float, float]
    pixels_per_second: float | None
    frames_per_object: float


def measure_travel(footage: Footage, polygon: np.ndarray, background: np.ndarray) -> Travel | None:
    """None if the load in one frame cannot be found again in the next."""
    matrix = _VIEW.matrix(polygon, footage.size)
    still = _VIEW.cut(background, matrix).astype(np.float32)

    def load(frame: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(_VIEW.cut(frame, matrix) - still, cv2.COLOR_BGR2GRAY)
        return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 6)

    shifts = [
        _shift(load(first.decode()), load(second.decode())) for first, second in footage.pairs
    ]
    # A stopped belt and a repeated frame match at no shift, and say nothing of the speed.
    running = [shift for shift in shifts if shift is not None and np.abs(shift).max() >= 1]
    if len(running) < max(1, 0.3 * (len(running) + sum(shift is None for shift in shifts))):
        return None
    shift = np.median(running, axis=0)
    frames_per_object = 1 / max(np.abs(shift / _VIEW.size).max(), 1e-3)
    centre = np.divide(_VIEW.size, 2)
    start, end = warp_points(
        np.array([centre - shift / 200, centre + shift / 200]), np.linalg.inv(matrix)
    )
    step = (end - start) * 100
    pixels = max(float(np.linalg.norm(step)), 1e-9)
    x, y = (step / pixels).round(3).tolist()
    return Travel(
        heading=_COMPASS[round(np.arctan2(y, x) / (np.pi / 4)) % 8],
        direction=(x, y),
        pixels_per_second=round(pixels * footage.rate, 1) if footage.rate else None,
        frames_per_object=round(float(frames_per_object), 1),
    )


def _shift(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """Where patches from across the first picture turn up in the second."""
    height, width = first.shape
    size = (int(width * _LEAST_OVERLAP), height // 2)
    best, shift = _LEAST_MATCH, None
    for x in np.linspace(0, width - size[0], 5, dtype=int):
        patch = first[height // 4 :, x:][: size[1], : size[0]]
        if patch.std() > 0.3:
            scores = cv2.matchTemplate(second, patch, cv2.TM_CCOEFF_NORMED)
            _, match, _, place = cv2.minMaxLoc(scores)
            if match > best:
                best, shift = match, np.subtract(place, (x, height // 4))
    return shift
