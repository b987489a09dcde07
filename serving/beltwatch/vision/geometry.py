"""Points, boxes and polygons under perspective maps. Pixel (0, 0) covers [0, 1) x [0, 1)."""

import cv2
import numpy as np

Size = tuple[int, int]  # width, height
Direction = tuple[float, float]  # a unit vector in the frame

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=np.float64)
# An object touches each side of its box but seldom a corner; warped corners inflate the box.
_OUTLINE = np.array([[1, 0], [3, 0], [4, 1], [4, 3], [3, 4], [1, 4], [0, 3], [0, 1]]) / 4


def scaling(x: float, y: float) -> np.ndarray:
    return np.diag([x, y, 1.0])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def warp_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Map points [..., 2]."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def outlines(xyxy: np.ndarray) -> np.ndarray:
    """Eight points [N, 8, 2] on the likely outline of the object in each box [N, 4]."""
    return xyxy[:, None, :2] + _OUTLINE * (xyxy[:, None, 2:] - xyxy[:, None, :2])


def enclose(points: np.ndarray) -> np.ndarray:
    """The box [..., 4] around each set of points [..., P, 2]."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def warp_boxes(xyxy: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return enclose(warp_points(outlines(xyxy), matrix))


def warp_image(
    image: np.ndarray, matrix: np.ndarray, size: Size, fill: float | None = None
) -> np.ndarray:
    """Warp as `warp_points` does. Past the image's edge is `fill`, or else the edge repeated."""
    centred = translation(-0.5, -0.5) @ matrix @ translation(0.5, 0.5)  # OpenCV maps pixel centres
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    return cv2.warpPerspective(
        image, centred, size, borderMode=border, borderValue=(fill or 0,) * 3
    )


def halved(image: np.ndarray, shrink: int) -> np.ndarray:
    """By the largest power of two within `shrink`: OpenCV averages by two far the quickest."""
    for _ in range(shrink.bit_length() - 1):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def clip_boxes(xyxy: np.ndarray, size: Size) -> np.ndarray:
    return np.minimum(np.maximum(xyxy, 0), (*size, *size))


def box_areas(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., 2:] - xyxy[..., :2]).clip(0).prod(axis=-1)


def box_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area [N, M] that each pair of boxes shares."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low).clip(0).prod(axis=-1)


def box_ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = box_overlaps(first, second)
    return shared / (box_areas(first)[:, None] + box_areas(second) - shared + 1e-9)


def polygon_area(points: np.ndarray) -> float:
    return cv2.contourArea(points.astype(np.float32))


def polygon_mask(points: np.ndarray, size: Size) -> np.ndarray:
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(mask, [np.round((points - 0.5) * 16).astype(np.int32)], (1,), shift=4)
    return mask.astype(bool)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def is_same_shape(first: Size, second: Size) -> bool:
    """Whether one could be a scaled stream of the other."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= 0.02
