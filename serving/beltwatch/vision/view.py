"""What a network sees of a frame. Training and detection share this code."""

from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np

from beltwatch.common.section import Section
from beltwatch.vision.corners import belt_corners, visible_hull
from beltwatch.vision.geometry import (
    UNIT_SQUARE,
    Direction,
    Size,
    enclose,
    halved,
    homography,
    scaling,
    size_of,
    translation,
    warp_image,
    warp_points,
)

LETTERBOX_GREY = 114
_LEAST_SPAN = 0.9  # a halved frame may be enlarged again by a tenth
_FLATTEST = 2.0  # grey levels: less contrast than this is noise, and is not amplified further


@dataclass(frozen=True)
class View(Section):
    """`belt` maps the belt polygon to a rectangle; `frame` letterboxes the whole frame."""

    mode: Literal["belt", "frame"] = "belt"
    width: int = field(default=288, metadata={"ge": 64, "le": 2048, "multiple_of": 32})
    height: int = field(default=192, metadata={"ge": 64, "le": 2048, "multiple_of": 32})
    margin: float = field(default=0.03, metadata={"ge": 0, "le": 0.25})
    even_light: bool = True

    @property
    def size(self) -> Size:
        return self.width, self.height

    def matrix(
        self, polygon: np.ndarray, frame_size: Size, travel: Direction | None = None
    ) -> np.ndarray:
        """The map from the frame's pixels to the view's."""
        if self.mode == "frame":
            scale = min(np.divide(self.size, frame_size))
            offset = (self.size - scale * np.array(frame_size)) / 2
            return translation(*offset) @ scaling(scale, scale)
        flat = homography(belt_corners(polygon, frame_size, travel), UNIT_SQUARE)
        # Four corners may cut off a little of a rounded polygon: frame all of it.
        low, high = enclose(warp_points(visible_hull(polygon, frame_size), flat)).reshape(2, 2)
        inner = (self.margin + UNIT_SQUARE * (1 - 2 * self.margin)) * self.size
        return homography(low + UNIT_SQUARE * (high - low), inner) @ flat

    def cut(self, frame: np.ndarray, matrix: np.ndarray, zoom: float = 1) -> np.ndarray:
        """The view's pixels, at `zoom` times its size, with the light as the camera saw it."""
        cutter = Cutter(self, matrix, zoom)
        return cutter.cut(cutter.shrunk(frame))

    def light(self, picture: np.ndarray) -> np.ndarray:
        """Remove the lamp from a cut picture: its gain, haze, colour cast and slow gradients."""
        if not self.even_light:
            return picture
        detail = picture.astype(np.float32)
        detail -= smooth(detail)
        size = np.abs(cv2.cvtColor(detail, cv2.COLOR_BGR2GRAY))
        limit = 4 * cv2.mean(size)[0]  # one bright roller must not dim all
        power = np.square(np.minimum(size, limit, out=size), out=size)
        # Linear steps come before the enlarging, where there are 256 times fewer pixels.
        floor = 0.4 * cv2.mean(power)[0] + _FLATTEST**2
        variance = cv2.resize((0.6 * _coarse(power) + floor) / 34**2, size_of(picture))
        gain = np.reciprocal(np.sqrt(variance, out=variance), out=variance)
        detail *= cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR)
        return cv2.addWeighted(detail, 1, detail, 0, 116, dtype=cv2.CV_8U)


class Cutter:
    """Cuts one view out of a camera's frames.

    A warp skips pixels when it shrinks, and thin bars break up. So the frame is first halved as
    often as no part of the view loses detail; past that, the warp is made larger and averaged.
    """

    def __init__(self, view: View, matrix: np.ndarray, zoom: float = 1) -> None:
        self.size = round(view.width * zoom), round(view.height * zoom)
        self._fill = LETTERBOX_GREY if view.mode == "frame" else None
        matrix = scaling(zoom, zoom) @ matrix
        steps = (UNIT_SQUARE * self.size)[:, None] + [[0, 0], [1, 0], [0, 1]]
        places = warp_points(steps, np.linalg.inv(matrix))
        # The frame's pixels to one of the view's: [corners, axes]
        spans = np.linalg.norm(places[:, 1:] - places[:, :1], axis=2)
        self.shrink = next((n for n in (8, 4, 2) if spans.min() >= _LEAST_SPAN * n), 1)
        left = np.sqrt(spans.min(axis=0) * spans.max(axis=0)) / self.shrink
        self._oversample = [4 if span > 3.2 else 2 if span > 1.5 else 1 for span in left]
        self._matrix = scaling(*self._oversample) @ matrix @ scaling(self.shrink, self.shrink)

    def shrunk(self, frame: np.ndarray) -> np.ndarray:
        return halved(frame, self.shrink)

    def cut(self, small: np.ndarray) -> np.ndarray:
        """`small` is the frame, `shrink` times smaller."""
        across, down = self._oversample
        larger = (self.size[0] * across, self.size[1] * down)
        large = warp_image(small, self._matrix, larger, self._fill)
        # From twice the size, the linear one is the same average, and quicker.
        how = cv2.INTER_AREA if max(across, down) > 2 else cv2.INTER_LINEAR
        return cv2.resize(large, self.size, interpolation=how)


def _coarse(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(halved(picture, 16), (0, 0), len(picture) / 110)


def smooth(picture: np.ndarray) -> np.ndarray:
    """A blur wider than most objects, done at a sixteenth of the size."""
    return cv2.resize(_coarse(picture), size_of(picture))
