"""Multi-view data augmentation: section 3.3 of the CAFOD paper."""

import numpy as np

from beltwatch.config.schema import Mvda
from beltwatch.vision.geometry import Size, translation

_PAPER_FRAME = 640  # the perspective range is per pixel of a frame this size


def compose(
    perspective: np.ndarray, shear: np.ndarray, angle: float, shift: np.ndarray
) -> np.ndarray:
    """Equations 1 and 2: A = P S R T. Angles are in radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    p = np.array([[1, 0, 0], [0, 1, 0], [*perspective, 1]])
    s = np.array([[1, np.tan(shear[0]), 0], [np.tan(shear[1]), 1, 0], [0, 0, 1]])
    r = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return p @ s @ r @ translation(*shift)


def draw_mvda(ranges: Mvda, size: Size, rng: np.random.Generator) -> np.ndarray:
    """One random view change, for coordinates whose origin is the picture's centre."""
    amounts = rng.uniform(-ranges.strength, ranges.strength, 7)
    return compose(
        perspective=amounts[0:2] * ranges.perspective * _PAPER_FRAME / max(size),
        shear=amounts[2:4] * np.radians(ranges.shear_degrees),
        angle=amounts[4] * np.radians(ranges.rotation_degrees),
        shift=amounts[5:7] * ranges.translation * size,
    )
