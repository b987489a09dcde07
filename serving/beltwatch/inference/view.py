"""What a network sees of a frame. Training and detection share this code."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import cv2
import numpy as np

from beltwatch.inference.geometry import (
    UNIT_SQUARE,
    Size,
    enclose,
    homography,
    polygon_area,
    scaling,
    translation,
    warp_image,
    warp_points,
)
from beltwatch.inference.rails import belt_corners, visible_hull

LETTERBOX_GREY = 114
_FLATTEST = 2.0  # grey levels: less contrast than this is noise, and is not amplified further


@dataclass(frozen=True)
class View:
    """`belt` maps the belt polygon to a rectangle; `frame` letterboxes the whole frame."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    mode: Literal["belt", "frame"] = "belt"
    width: int = field(default=288, metadata={"ge": 64, "le": 2048, "multiple_of": 32})
    height: int = field(default=192, metadata={"ge": 64, "le": 2048, "multiple_of": 32})
    margin: float = field(default=0.03, metadata={"ge": 0, "le": 0.25})
    even_light: bool = True

    @property
    def size(self) -> Size:
        return self.width, self.height

    def matrix(self, polygon: np.ndarray, frame_size: Size) -> np.ndarray:
        """The map from the frame's pixels to the view's."""
        if self.mode == "frame":
            scale = min(np.divide(self.size, frame_size))
            offset = (self.size - scale * np.array(frame_size)) / 2
            return translation(*offset) @ scaling(scale, scale)
        flat = homography(belt_corners(polygon, frame_size), UNIT_SQUARE)
        # Four corners may cut off a little of a rounded polygon: frame all of it.
        low, high = enclose(warp_points(visible_hull(polygon, frame_size), flat)).reshape(2, 2)
        inner = (self.margin + UNIT_SQUARE * (1 - 2 * self.margin)) * self.size
        return homography(low + UNIT_SQUARE * (high - low), inner) @ flat

    def cut(self, frame: np.ndarray, matrix: np.ndarray, zoom: float = 1) -> np.ndarray:
        """The view's pixels, at `zoom` times its size, with the light as the camera saw it."""
        width, height = round(self.width * zoom), round(self.height * zoom)
        covered = polygon_area(warp_points(UNIT_SQUARE * self.size, np.linalg.inv(matrix)))
        # A warp skips pixels when it shrinks: warp larger and average, or thin bars break up.
        oversample = int(np.clip(np.sqrt(covered / (width * height)) + 0.8, 1, 4))
        large = warp_image(
            frame,
            scaling(zoom * oversample, zoom * oversample) @ matrix,
            (width * oversample, height * oversample),
            LETTERBOX_GREY if self.mode == "frame" else None,
        )
        return cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA)

    def light(self, picture: np.ndarray) -> np.ndarray:
        """Remove the lamp from a cut picture: its gain, haze, colour cast and slow gradients."""
        if not self.even_light:
            return picture
        detail = picture.astype(np.float32)
        detail -= smooth(detail)
        size = np.abs(cv2.cvtColor(detail, cv2.COLOR_BGR2GRAY))
        power = np.square(np.minimum(size, 4 * size.mean()))  # one bright roller must not dim all
        contrast = np.sqrt(0.6 * smooth(power) + 0.4 * power.mean() + _FLATTEST**2)
        gain = cv2.cvtColor(34 / contrast, cv2.COLOR_GRAY2BGR)
        return cv2.addWeighted(detail * gain, 1, gain, 0, 116, dtype=cv2.CV_8U)


def smooth(picture: np.ndarray) -> np.ndarray:
    """A blur wider than most objects, done at a sixteenth of the size."""
    height, width = picture.shape[:2]
    small = cv2.resize(picture, (width // 16, height // 16), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), height / 110), (width, height))
