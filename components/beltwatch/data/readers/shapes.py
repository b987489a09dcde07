"""The upright box around a polygon or a turned rectangle."""

from collections.abc import Sequence

import numpy as np

from beltwatch.vision.geometry import UNIT_SQUARE, enclose


def around(numbers: Sequence[float]) -> list[float]:
    """x, y, x, y, ..."""
    xs, ys = numbers[::2], numbers[1::2]
    is_known = all(number == number for number in numbers)  # min and max would skip a NaN
    return [min(xs), min(ys), max(xs), max(ys)] if is_known else [np.nan] * 4


def turned(xyxy: Sequence[float], degrees: float, pivot: float = 0.5) -> Sequence[float]:
    """Clockwise about its centre, or with `pivot` 0 about its top left corner."""
    if not degrees:
        return xyxy
    with np.errstate(all="ignore"):  # what is not a number is reported with its place
        low, size = np.array(xyxy[:2]), np.subtract(xyxy[2:], xyxy[:2])
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        corners = (UNIT_SQUARE - pivot) * size @ [[cos, sin], [-sin, cos]]
        return enclose(corners + low + pivot * size).tolist()
