"""The eight-image mosaic: section 3.1.1 of the light YOLO paper."""

from itertools import pairwise

import cv2
import numpy as np

from beltwatch.vision.geometry import Size, enclose, scaling, translation

_TILES_PER_ROW = (3, 2, 3)
_MOST_SCALE, _MOST_NOISE = 1.4, 6.0


def draw_tiles(size: Size, rng: np.random.Generator) -> list[tuple[int, int, int, int]]:
    """Eight boxes that cover the picture."""

    def cuts(length: int, count: int) -> list[int]:
        inner = np.arange(1, count) + rng.uniform(-0.25, 0.25, count - 1)
        return [0, *(inner * length / count).astype(int).tolist(), length]

    rows = zip(pairwise(cuts(size[1], 3)), rng.permutation(_TILES_PER_ROW), strict=True)
    return [
        (left, top, right, bottom)
        for (top, bottom), count in rows
        for left, right in pairwise(cuts(size[0], count))
    ]


def draw_crop(
    belt: np.ndarray, xyxy: np.ndarray, size: Size, rng: np.random.Generator
) -> np.ndarray:
    """A scaled and flipped crop near an object, since a tile is too small to meet one by luck."""
    around = rng.choice(xyxy) if len(xyxy) else enclose(belt)
    anchor, place = rng.uniform(around[:2], around[2:]), rng.uniform(0.25, 0.75, 2) * size
    scale = _MOST_SCALE ** rng.uniform(-1, 1) * rng.choice([-1, 1], 2)
    return translation(*place) @ scaling(*scale) @ translation(*-anchor)


def with_noise(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal(picture.shape, "f4")
    return cv2.addWeighted(picture, 1, noise, rng.uniform(0, _MOST_NOISE), 0, dtype=cv2.CV_8U)
