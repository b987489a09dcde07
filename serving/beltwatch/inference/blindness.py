"""Tells a frame that shows nothing from a frame that shows a clear belt."""

import cv2
import numpy as np

from beltwatch.vision.geometry import halved, polygon_mask, size_of

_GRID = 48
REMEDIES = {
    "dark": "the belt is too dark to see. Check the lamp and the camera's exposure.",
    "covered": "the picture is blank. Check the lens for a cover, dirt or glare.",
}


def blindness(frame: np.ndarray, polygon: np.ndarray) -> str | None:
    """A key of REMEDIES, or None if the camera can see."""
    samples = cv2.resize(frame, (4 * _GRID, 4 * _GRID))
    grey = halved(cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY), 4)  # averages noise away
    on_belt = grey[polygon_mask(polygon * _GRID / size_of(frame), (_GRID, _GRID))]
    (low, high), whole = _usual_range(on_belt if on_belt.size else grey), _usual_range(grey)
    if high <= 6 or (high < 25 and high - low <= 3):
        return "dark"
    if low >= 250 or whole[1] - whole[0] <= 3:
        return "covered"
    return None


def _usual_range(levels: np.ndarray) -> tuple[int, int]:
    """The 15th and 85th percentile, because burned-in text stays bright when a camera is blind."""
    ordered, outer = np.sort(levels, axis=None, kind="stable"), int(0.15 * levels.size)
    return int(ordered[outer]), int(ordered[-1 - outer])
