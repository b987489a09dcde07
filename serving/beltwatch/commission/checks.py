"""Whether a camera is good enough, and what an installer can do if it is not."""

from dataclasses import dataclass

import cv2
import numpy as np

from beltwatch.commission.footage import Footage
from beltwatch.commission.motion import Motion
from beltwatch.commission.travel import Travel
from beltwatch.common.sampling import spread
from beltwatch.vision.corners import belt_corners
from beltwatch.vision.geometry import polygon_mask, warp_points
from beltwatch.vision.view import View

FEWEST_FRAMES = 20
LEAST_BRIGHTNESS = 15  # grey levels
LEAST_SHARPNESS = 0.48
LEAST_BELT_PIXELS = 120
FEWEST_FRAMES_PER_OBJECT = 3
_LEAST_MOVING_SHARE = 0.3
_VIEW = View(width=288, height=192, margin=0)  # the limits were set at this size


@dataclass(frozen=True)
class Quality:
    frames: int
    brightness: float  # of the belt, 0..255
    burnt_out_share: float
    sharpness: float  # the load's fine detail over its coarse detail
    belt_pixels: float  # the belt's mean width or length in the frame, whichever is less
    moving_share: float  # of the polygon


def measure_quality(footage: Footage, motion: Motion, polygon: np.ndarray) -> Quality:
    matrix = _VIEW.matrix(polygon, footage.size)
    on_belt = polygon_mask(warp_points(polygon, matrix), _VIEW.size)
    frames = (still.decode() for still in spread(footage.stills, 40))
    greys = np.stack([cv2.cvtColor(_VIEW.cut(f, matrix), cv2.COLOR_BGR2GRAY) for f in frames])
    sides = np.linalg.norm(
        np.diff(belt_corners(polygon, footage.size)[[0, 1, 2, 3, 0]], axis=0), axis=1
    )
    loads = greys - greys.mean(axis=0)  # text and fixtures stay sharp when the load is not
    return Quality(
        frames=len(footage.stills),
        brightness=round(float(np.median(greys[:, on_belt])), 1),
        burnt_out_share=round(float((greys[:, on_belt] > 250).mean()), 3),
        sharpness=round(float(np.median([_sharpness(load, on_belt) for load in loads])), 3),
        belt_pixels=round(float(sides.reshape(2, 2).mean(axis=0).min())),
        moving_share=round(motion.share_moving(polygon), 3),
    )


def _sharpness(load: np.ndarray, on_belt: np.ndarray) -> float:
    def band(blur: float) -> float:
        detail = cv2.GaussianBlur(load, (0, 0), blur) - cv2.GaussianBlur(load, (0, 0), 2 * blur)
        return float(detail[on_belt].std())

    return band(1) / (band(4) + 1e-6)


def refusals(quality: Quality, from_video: bool, travel: Travel | None) -> list[str]:
    """Stops at a fault that would make the later measurements meaningless."""
    if quality.frames < FEWEST_FRAMES:
        return [
            f"Too few frames: {quality.frames}, and {FEWEST_FRAMES} are needed. "
            "Record a few minutes of the running belt."
        ]
    if quality.brightness < LEAST_BRIGHTNESS:
        return [
            f"Too dark: the belt's grey level is {quality.brightness:g} of 255, and "
            f"{LEAST_BRIGHTNESS} is needed. Light the belt, or raise the camera's gain."
        ]
    if quality.burnt_out_share > 0.5:
        return [
            f"Too bright: {quality.burnt_out_share:.0%} of the belt is burnt out. "
            "Lower the exposure, or turn the lamp away from the lens."
        ]
    if quality.moving_share < _LEAST_MOVING_SHARE:
        return [
            f"No moving belt: only {quality.moving_share:.0%} of the belt's area changes. Record "
            "while the belt carries a load; check that the lens is clear and in focus, that the "
            "stream is not frozen, and that any polygon is this camera's."
        ]
    reasons = []
    if quality.belt_pixels < LEAST_BELT_PIXELS:
        reasons.append(
            f"Belt too small in the frame: {quality.belt_pixels:g} pixels across, and "
            f"{LEAST_BELT_PIXELS} are needed. Zoom in, move closer, or use the main stream."
        )
    elif quality.sharpness < LEAST_SHARPNESS:
        reasons.append(
            f"Out of focus: sharpness is {quality.sharpness:.2f}, and {LEAST_SHARPNESS} is needed. "
            "Clean the lens, focus on the load, or shorten the exposure."
        )
    seen = travel.frames_per_object if travel else None
    if (seen or 0) < FEWEST_FRAMES_PER_OBJECT and (from_video or travel):
        measured = f"an object is in {seen:g} frames" if seen else "frames show different loads"
        reasons.append(
            f"Too few frames per object at this belt speed: {measured}, and "
            f"{FEWEST_FRAMES_PER_OBJECT} are needed. Raise the frame rate, or show more belt."
        )
    return reasons
