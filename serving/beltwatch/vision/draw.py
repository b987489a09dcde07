"""Pictures for people to look at."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from beltwatch.vision.geometry import Size, scaling, size_of, warp_image

_BELT_COLOUR = (90, 220, 90)
_PALETTE = [(60, 60, 255), (0, 170, 255), (255, 190, 40), (255, 80, 230), (0, 240, 240)]


def draw_boxes(
    picture: np.ndarray,
    belt: np.ndarray | None,
    xyxy: np.ndarray | None = None,
    captions: Sequence[str] = (),
) -> np.ndarray:
    """A copy with the belt and the boxes. A caption's first word picks its colour."""
    canvas, scale = picture.copy(), max(picture.shape) / 640
    thickness = max(1, round(2 * scale))
    if belt is not None:
        cv2.polylines(canvas, [belt.round().astype(np.int32)], True, _BELT_COLOUR, thickness)
    for box, caption in zip([] if xyxy is None else xyxy, captions, strict=True):
        left, top, right, bottom = box.round().astype(int).tolist()
        colour = _PALETTE[zlib.crc32(caption.partition(" ")[0].encode()) % len(_PALETTE)]
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
        size = max(0.35, 0.55 * scale)
        origin = (left + 2, max(top - 4, round(26 * size)))
        cv2.putText(canvas, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return canvas


def draw_banner(picture: np.ndarray, text: str) -> None:
    """A red strip along the top, in place."""
    scale = max(0.5, picture.shape[1] / 900)
    picture[: round(40 * scale)] = (40, 40, 200)
    origin, thickness = (8, round(29 * scale)), round(2 * scale)
    cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, thickness)


def contact_sheet(pictures: Sequence[np.ndarray], tile: Size, columns: int) -> np.ndarray:
    tiles = []
    for picture in pictures:
        scale = min(np.divide(tile, size_of(picture)))
        tiles.append(warp_image(picture, scaling(scale, scale), tile, fill=0))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)])
