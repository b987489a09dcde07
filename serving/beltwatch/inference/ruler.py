"""Turns pixels into millimetres on the belt."""

from dataclasses import dataclass

import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.vision.corners import belt_corners
from beltwatch.vision.geometry import UNIT_SQUARE, Direction, Size, homography

_MOST_TAPER = 0.05


@dataclass(frozen=True)
class Ruler:
    """The real size of what a belt polygon covers."""

    width_mm: float
    length_mm: float | None = None
    measured_on: Belt | None = None  # where that polygon is not the one in use

    @classmethod
    def given(cls, width_mm: float | None, length_mm: float | None) -> "Ruler | None":
        if length_mm and not width_mm:
            raise UserError("the belt's length is given without its width. Give both.")
        return cls(width_mm, length_mm) if width_mm else None

    def matrix(
        self, polygon: np.ndarray, size: Size, travel: Direction | None = None
    ) -> np.ndarray:
        """From the frame's pixels to millimetres along the belt and across it."""
        if self.measured_on is None:
            return self._matrix_of(belt_corners(polygon, size, travel))
        measured = self.measured_on.polygon(size)
        corners = belt_corners(measured, size, self.measured_on.direction or travel)
        matrix = self._matrix_of(corners)
        # A point's depth changes its sign at the horizon of the belt's plane.
        depths = np.vstack([corners, polygon]) @ matrix[2, :2] + matrix[2, 2]
        if (depths * depths[0] <= 0).any():
            raise UserError(
                "the polygon reaches past the horizon of the belt that was measured, so it has "
                "no size. Draw it shorter, or give its own size."
            )
        return matrix

    def _matrix_of(self, corners: np.ndarray) -> np.ndarray:
        if self.length_mm:
            return homography(corners, UNIT_SQUARE * (self.length_mm, self.width_mm))
        along = corners[1] - corners[0] + corners[2] - corners[3]
        turn = np.array([along, [-along[1], along[0]]]) / np.linalg.norm(along)
        level = (corners - corners[0]) @ turn.T
        level[:, 1] *= np.sign(level[3, 1])
        widths = level[[3, 2], 1] - level[[0, 1], 1]
        if np.ptp(widths) > _MOST_TAPER * widths.mean():
            raise UserError(
                "the belt narrows in the picture, so its width alone gives no scale. Also give "
                "the length of belt that the polygon covers."
            )
        return homography(corners, level * self.width_mm / widths.mean())
