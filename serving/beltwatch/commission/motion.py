"""Finds the belt as the part of the frame that changes."""

from dataclasses import dataclass

import cv2
import numpy as np

from beltwatch.commission.footage import Footage
from beltwatch.common.parallel import in_parallel
from beltwatch.vision.corners import belt_corners
from beltwatch.vision.geometry import Size, polygon_mask, size_of

_WORKING_SIDE = 320
_LEAST_CHANGE = 0.6  # grey levels


@dataclass(frozen=True)
class Motion:
    background: np.ndarray  # the mean frame: all that never moves
    moving: np.ndarray  # where the picture changes by more than noise, at a reduced size

    def share_moving(self, polygon: np.ndarray) -> float:
        scale = np.divide(size_of(self.moving), size_of(self.background))
        inside = polygon_mask(polygon * scale, size_of(self.moving))
        return float(self.moving[inside].mean()) if inside.any() else 0.0


def measure_motion(footage: Footage) -> Motion:
    scale = min(1, _WORKING_SIDE / max(footage.size))
    small = (round(footage.size[0] * scale), round(footage.size[1] * scale))
    total = np.zeros((*footage.size[::-1], 3), np.float32)
    greys = []
    for frame in in_parallel(lambda still: still.decode(), footage.stills):
        cv2.accumulate(frame, total)
        reduced = cv2.resize(frame, small, interpolation=cv2.INTER_AREA)
        greys.append(cv2.cvtColor(reduced, cv2.COLOR_BGR2GRAY).astype(np.float32))
    background = (total / len(greys)).round().astype(np.uint8)

    mean = np.mean(greys, axis=0)
    residuals = np.stack(greys) - mean
    raw_change = _variation(residuals, 1.0)
    _remove_flicker(residuals, mean)
    change = _variation(residuals, 1.0)
    # Blurring shrinks sensor noise far more than it shrinks lumps.
    is_texture = _variation(residuals, 2.0) > 0.58 * change
    change = np.minimum(change, raw_change)  # removing flicker smears the load past its edge
    quiet, busy = np.percentile(change, [5, 98])
    threshold = max(0.14 * busy, min(1.7 * quiet, 0.45 * busy), _LEAST_CHANGE)
    # The edge is where the change falls well below that of its neighbours.
    moving = change > np.maximum(threshold, 0.3 * cv2.dilate(change, np.ones((15, 15), np.uint8)))
    if moving.any() and is_texture[moving].mean() < 0.3:
        moving[:] = False
    speck = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))  # and a ticking clock's digits
    opened = cv2.morphologyEx(moving.astype(np.uint8), cv2.MORPH_OPEN, speck)
    return Motion(background, opened.astype(bool))


def _remove_flicker(residuals: np.ndarray, mean: np.ndarray) -> None:
    """Take out what a local change of gain and offset explains: lamps, exposure, dust."""

    def local(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (25, 25))

    level = local(mean)
    contrast = local(mean * mean) - level**2 + 25
    for residual in residuals:
        offset = local(residual)
        gain = (local(residual * mean) - offset * level) / contrast
        residual -= offset + gain * (mean - level)


def _variation(residuals: np.ndarray, blur: float) -> np.ndarray:
    """The mean size of the change, in which a passer-by counts for little."""
    sizes = (np.abs(cv2.GaussianBlur(residual, (0, 0), blur)) for residual in residuals)
    return np.sum(list(sizes), axis=0) / len(residuals)


def propose_belt(motion: Motion, size: Size) -> np.ndarray | None:
    """The outline of the largest thing that moves: four corners where four are enough."""
    contours, _ = cv2.findContours(
        motion.moving.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    if not contours:
        return None
    hull = cv2.convexHull(max(contours, key=cv2.contourArea)).astype(np.float32)
    if len(hull) < 4:
        return None
    for corners in range(4, min(len(hull), 8) + 1):
        outline = cv2.approxPolyN(hull, corners).reshape(-1, 2)
        is_in_frame = ((outline > -8) & (outline < np.add(size_of(motion.moving), 8))).all()
        if is_in_frame and cv2.contourArea(outline) < 1.08 * cv2.contourArea(hull):
            break
    polygon = (outline * np.divide(size, np.subtract(size_of(motion.moving), 1))).clip(0, size)
    return belt_corners(polygon, size).clip(0, size) if len(polygon) == 4 else polygon
