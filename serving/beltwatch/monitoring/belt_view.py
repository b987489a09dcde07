"""The belt's own pixels in one camera's frames."""

import cv2
import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.monitoring.travel import VIEW_SIZE
from beltwatch.vision.corners import visible_hull
from beltwatch.vision.geometry import UNIT_SQUARE, Size, polygon_mask, scaling, warp_points
from beltwatch.vision.video import Frame
from beltwatch.vision.view import Cutter, View

_VIEW = View(width=VIEW_SIZE[0], height=VIEW_SIZE[1], margin=0)
_GREY_SIDE = 320
_SAMPLE_GRID = (96, 72)


class BeltView:
    """For one polygon on one size of frame. On the belt, places run from 0 to 1 both ways."""

    def __init__(self, belt: Belt, size: Size) -> None:
        self.belt, self.size = belt, size
        polygon = belt.polygon(size)
        matrix = _VIEW.matrix(polygon, size, belt.direction)
        visible = visible_hull(polygon, size)
        self.outline = visible / size  # in shares of the frame
        self.to_belt = scaling(1 / _VIEW.width, 1 / _VIEW.height) @ matrix  # from pixels
        self.mask = polygon_mask(warp_points(visible, matrix), VIEW_SIZE)
        self._cutter = Cutter(_VIEW, matrix)
        self.shrink = self._cutter.shrink
        low, extent = self.outline.min(axis=0), np.ptp(self.outline, axis=0)
        spots = np.argwhere(
            polygon_mask((self.outline - low) / extent * _SAMPLE_GRID, _SAMPLE_GRID)
        )
        self._sampled = ((low + (spots[:, ::-1] + 0.5) / _SAMPLE_GRID * extent) * size).astype(int)
        self._corners = warp_points(UNIT_SQUARE, np.linalg.inv(self.to_belt))

    @property
    def least_side(self) -> float:
        """The belt's mean width or length in the frame, whichever is less."""
        sides = np.linalg.norm(self._corners - np.roll(self._corners, 1, axis=0), axis=1)
        return float(sides.reshape(2, 2).mean(axis=0).min())

    def is_like(self, other: "BeltView") -> bool:
        """Whether both cut the same picture, if from frames of different sizes."""
        return np.allclose(self._corners / self.size, other._corners / other.size, atol=0.01)

    def cut(self, frame: Frame) -> np.ndarray:
        """The belt, rectified and in grey."""
        grey = cv2.cvtColor(frame.halved(self.shrink), cv2.COLOR_BGR2GRAY)
        return self._cutter.cut(grey).astype(np.float32)

    def sample(self, frame: Frame) -> np.ndarray:
        """Single pixels from all over the belt, with their noise."""
        x, y = self._sampled.T
        return frame.picture[y, x, 1]

    def in_frame(self, velocity: np.ndarray) -> np.ndarray:
        """A velocity on the belt, in the frame's pixels at the belt's middle."""
        start, end = warp_points(
            0.5 + np.outer([-1, 1], velocity) / 200, np.linalg.inv(self.to_belt)
        )
        return (end - start) * 100


def small_size(size: Size) -> Size:
    scale = _GREY_SIDE / max(size)
    return round(size[0] * scale), round(size[1] * scale)


def small_grey(frame: Frame) -> np.ndarray:
    """The whole frame, at one size whatever the stream's resolution."""
    grey = cv2.cvtColor(frame.halved(max(frame.size) // _GREY_SIDE), cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, small_size(frame.size)).astype(np.float32)  # shrunk by under two
