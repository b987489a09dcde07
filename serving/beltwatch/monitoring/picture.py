"""What one frame shows of the belt: its light and its sharpness."""

import cv2
import numpy as np

from beltwatch.inference.blindness import blindness
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.monitoring.health import Fault
from beltwatch.vision.filters import blurred, to_grey
from beltwatch.vision.geometry import enclose, polygon_area, polygon_mask, size_of
from beltwatch.vision.video import Frame

# Sharp real belts have 0.37 and more. Blurred by 5 pixels in 640, they have 0.2 to 0.34.
LEAST_SHARPNESS = 0.31
_SHARP_ENOUGH, _SHARPNESS_LOST = 0.37, 0.55  # the second is a share of the camera's usual
LEAST_BRIGHTNESS = 15  # grey levels
_BURNT_OUT, _MOST_BURNT_OUT = 250, 0.6  # a grey level, and a share of the belt
_BELT_SIDE = 200  # pixels at which sharpness is judged: about what a model sees
_TILE = 24
_NOISE_IN_FINE_DETAIL = 0.115  # for white noise, as a share of the finest detail's power


def brightness(on_belt: np.ndarray) -> float:
    """Of the belt's brighter parts, since objects show on a black belt too."""
    rank = 3 * len(on_belt) // 4
    return float(np.partition(on_belt, rank)[rank])


def light_fault(frame: Frame, belt: BeltView, on_belt: np.ndarray, level: float) -> Fault | None:
    """`on_belt` holds the grey levels of the belt's pixels, and `level` is their brightness."""
    small = frame.halved(belt.shrink)
    blind = blindness(small, belt.outline * size_of(small))
    if blind == "dark" or level < LEAST_BRIGHTNESS:
        return Fault.DARK
    if blind or (on_belt > _BURNT_OUT).mean() > _MOST_BURNT_OUT:
        return Fault.BLANK
    return None


def sharpness(frame: Frame, belt: BeltView) -> float:
    """Fine over coarse detail, in the median tile of those on the belt that show anything.

    A smooth belt is judged by its edges and streaks, and one sharp caption changes nothing.
    """
    scale = min(1, _BELT_SIDE / polygon_area(belt.outline * frame.size) ** 0.5)
    small = frame.halved(int(1 / scale))
    scale *= frame.size[0] / small.shape[1]
    polygon = belt.outline * size_of(small)
    around = enclose(polygon) + np.array([-1, -1, 1, 1]) * _TILE / 2 / scale
    left, top, right, bottom = around.clip(0).astype(int).tolist()
    grey = to_grey(small[top:bottom, left:right])
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    tiles = (max(1, grey.shape[1] // _TILE), max(1, grey.shape[0] // _TILE))

    def by_tile(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, tiles, interpolation=cv2.INTER_AREA)

    cover = by_tile(polygon_mask((polygon - (left, top)) * scale, size_of(grey)).astype("f4"))
    on_belt = cover >= min(0.3, cover.max())
    smooth = blurred(grey, 0.8)
    noise = np.percentile(by_tile((grey - smooth) ** 2)[on_belt], 20)
    fine = by_tile((smooth - blurred(grey, 1.6)) ** 2)[on_belt] - _NOISE_IN_FINE_DETAIL * noise
    coarse = by_tile((blurred(grey, 2.4) - blurred(grey, 4.8)) ** 2)[on_belt]
    telling = coarse >= np.median(coarse)
    return float(np.median(np.sqrt(fine.clip(0) / (coarse + 1e-3))[telling]))


def is_blurred(own: float, usual: float | None = None) -> bool:
    return own < np.clip(_SHARPNESS_LOST * (usual or 0), LEAST_SHARPNESS, _SHARP_ENOUGH)
