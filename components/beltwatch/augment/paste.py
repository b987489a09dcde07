"""Pastes objects from other frames onto the load, so that rare classes meet new surroundings."""

import cv2
import numpy as np

from beltwatch.vision.geometry import box_areas, box_overlaps, clip_boxes, size_of

_FEATHER = 8  # pixels of the donor's load that blend into the target's


def paste(
    picture: np.ndarray,
    taken: np.ndarray,
    belt: np.ndarray,
    donor: np.ndarray,
    xyxy: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Blend the donor's box into `picture`, on the belt and clear of the `taken` boxes.

    Returns where the box landed, or None if there was no room.
    """
    grown = xyxy + np.array([-1, -1, 1, 1]) * _FEATHER
    left, top, right, bottom = clip_boxes(grown, size_of(donor)).round().astype(int)
    patch = donor[top:bottom, left:right]
    if min(patch.shape[:2]) <= _FEATHER:
        return None
    corners = (xyxy.reshape(2, 2) - (left, top)) / size_of(patch)
    if rng.random() < 0.5:
        patch, corners = cv2.transpose(patch), corners[:, ::-1]
    for axis in np.flatnonzero(rng.random(2) < 0.5):
        patch = cv2.flip(patch, 1 - int(axis))
        corners[:, axis] = 1 - corners[::-1, axis]
    size = np.array(size_of(patch)) * rng.uniform(0.65, 1.2) * rng.uniform(0.85, 1.15, 2)
    width, height = np.minimum(size, size_of(picture)).astype(int)

    for x, y in rng.integers(np.subtract(size_of(picture), (width, height)) + 1, size=(12, 2)):
        area = np.array([[x, y, x + width, y + height]])
        centre = (x + width / 2, y + height / 2)
        hides_object = (box_overlaps(area, taken)[0] > 0.12 * box_areas(taken)).any()
        if not hides_object and cv2.pointPolygonTest(belt.astype(np.float32), centre, False) > 0:
            _blend(picture[y : y + height, x : x + width], cv2.resize(patch, (width, height)))
            return (corners * (width, height) + (x, y)).ravel()
    return None


def _blend(target: np.ndarray, patch: np.ndarray) -> None:
    ramps = [np.minimum(np.arange(n), np.arange(n)[::-1]) / _FEATHER for n in target.shape[:2]]
    alpha = np.outer(ramps[0].clip(0, 1), ramps[1].clip(0, 1)).astype(np.float32)
    rim = (alpha < 1).astype(np.uint8)
    gain = (np.mean(cv2.mean(target, rim)[:3]) + 1) / (np.mean(cv2.mean(patch, rim)[:3]) + 1)
    target[:] = cv2.blendLinear(cv2.convertScaleAbs(patch, alpha=gain), target, alpha, 1 - alpha)
