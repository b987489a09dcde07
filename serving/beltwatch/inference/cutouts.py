"""Small pictures of a model's own objects. A bundle carries a few, to try on a new camera."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from beltwatch.inference.images import decode_image, to_jpeg
from beltwatch.vision.filters import blurred
from beltwatch.vision.geometry import (
    UNIT_SQUARE,
    enclose,
    homography,
    size_of,
    translation,
    warp_image,
    warp_points,
)

_MARGIN = 0.04  # of the view, around the object: the load that it lay in, which fades out
_BELT_PIXELS = np.array([432, 288])  # a whole view, at the scale at which objects are kept


@dataclass(frozen=True)
class Cutout:
    label: str
    size: tuple[float, float]  # along the belt and across it, as shares of the view
    jpeg: str  # in base 64, rectified

    @classmethod
    def of(cls, label: str, picture: np.ndarray, place: np.ndarray, to_frame: np.ndarray) -> Self:
        """`place` is the object's box on the belt, which `to_frame` maps into the picture."""
        size = place[2:] - place[:2]
        width, height = ((size + 2 * _MARGIN) * _BELT_PIXELS).round().astype(int).tolist()
        larger = (2 * width, 2 * height)  # so that shrinking breaks no thin bar
        cut = warp_image(
            picture, homography(_corners(place, to_frame), UNIT_SQUARE * larger), larger
        )
        jpeg = to_jpeg(cv2.resize(cut, (width, height), interpolation=cv2.INTER_AREA), 90)
        return cls(label, (round(size[0], 3), round(size[1], 3)), base64.b64encode(jpeg).decode())

    def laid_on(self, picture: np.ndarray, place: np.ndarray, to_frame: np.ndarray) -> np.ndarray:
        """A copy of the picture with the object on its belt, in the light of that place."""
        corners = _corners(place, to_frame)
        left, top, right, bottom = enclose(corners).clip(0, [*size_of(picture)] * 2).astype(int)
        result = picture.copy()
        under = result[top:bottom, left:right]
        if not under.size:
            return result
        own, weight = self._layers
        matrix = translation(-left, -top) @ homography(UNIT_SQUARE * size_of(own), corners)
        shrink = (own[..., 0].size / under[..., 0].size) ** 0.5
        sharp = blurred(own, shrink / 3) if shrink > 1.5 else own
        laid = warp_image(sharp, matrix, size_of(under)) * np.median(under, axis=(0, 1))
        share = warp_image(weight, matrix, size_of(under), fill=0)[..., None]
        under[:] = (under + share * (laid - under)).clip(0, 255)
        return result

    @cached_property
    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        """Its colours against those of its margin, and how much each pixel counts."""
        own = decode_image(base64.b64decode(self.jpeg), f"the bundle's {self.label}").astype("f4")
        inside = cv2.distanceTransform(np.pad(np.ones(own.shape[:2], np.uint8), 1), cv2.DIST_C, 3)
        weight = (inside[1:-1, 1:-1] / (0.8 * _MARGIN * _BELT_PIXELS.min())).clip(0, 1)
        return own / (np.median(own[weight < 1], axis=0) + 1), weight.astype(np.float32)


def _corners(place: np.ndarray, to_frame: np.ndarray) -> np.ndarray:
    low, high = place[:2] - _MARGIN, place[2:] + _MARGIN
    return warp_points(low + UNIT_SQUARE * (high - low), to_frame)
