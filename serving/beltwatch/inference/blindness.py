"""Tells a frame that shows nothing from a frame that shows a clear belt."""

import cv2
import numpy as np

from beltwatch.inference.geometry import polygon_mask, size_of

_GRID = 48
REMEDIES = {
    "dark": "the belt is too dark to see. Check the lamp and the camera's exposure.",
    "covered": "the picture is blank. Check the lens for a cover, dirt or glare.",
}


def blindness(frame: np.ndarray, polygon: np.ndarray) -> str | None:
    """A key of REMEDIES, or None if the camera can see."""
    sampled = cv2.resize(frame, (4 * _GRID, 4 * _GRID))
    small = cv2.resize(sampled, (_GRID, _GRID), interpolation=cv2.INTER_AREA)  # averages noise away
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    on_belt = grey[polygon_mask(polygon * _GRID / size_of(frame), (_GRID, _GRID))]
    # Percentiles, because burned-in text stays bright when the camera is blind.
    low, high = np.percentile(on_belt if on_belt.size else grey, [15, 85])
    if high <= 6 or (high < 25 and high - low <= 3):
        return "dark"
    if low >= 250 or np.ptp(np.percentile(grey, [15, 85])) <= 3:
        return "covered"
    return None
