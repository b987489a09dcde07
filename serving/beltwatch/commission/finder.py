"""Proposes the belt's polygon, edge to edge, with no model.

What moves is the load, or on a smooth belt the rollers. But in the usual picture the whole belt
is streaked along its travel, between straight edges that meet where the streaks do.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from beltwatch.commission.fan import likely_fans
from beltwatch.commission.footage import Footage, Stretch
from beltwatch.commission.outline import Lanes
from beltwatch.commission.scene_maps import SceneMaps
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.monitoring.travel import Odometer
from beltwatch.vision.geometry import UNIT_SQUARE, Size, polygon_area, size_of
from beltwatch.vision.video import Frame

_LEAST_SHARE = 0.03  # of the frame, for a belt or a strip of one
_RUNNING = 0.5  # of the frames in a stretch
_MOST_LOAD_OUTSIDE = 0.05  # of the frame; rollers fill less
_SAME_WAY = np.cos(np.radians(30))
_LANE_TRAVELS = 0.03  # correlation; a lane of noise stays under 0.02
_LEAST_LOADED = 0.2  # of a belt that is proposed from frames alone


@dataclass(frozen=True)
class _Motion:
    runs: bool  # or changes too fast to be followed
    direction: np.ndarray | None
    fills_it: bool  # every lane travels


def propose_belt(footage: Footage, maps: SceneMaps) -> Belt | None:
    """None where it is unsure."""
    size = size_of(maps.activity)
    motion_in = partial(_motion_in, footage.stretches, size)
    activity = 8 * np.log(maps.activity + 0.1)
    fans = likely_fans([maps.steady, activity], 2) + likely_fans([activity], 1)

    for lanes in sorted((Lanes(fan, maps) for fan in fans), key=lambda lanes: -lanes.score):
        outline = lanes.outline(lambda strip: motion_in(strip).runs)
        if outline is None or polygon_area(outline.polygon) < _LEAST_SHARE * np.prod(size):
            continue
        if maps.load_outside(outline.polygon) > _MOST_LOAD_OUTSIDE:
            continue  # it has left out part of the belt, or there are two to choose from
        if footage.video:
            motion = motion_in(outline.polygon, outline.along)
            is_aligned = (
                motion.direction is None or abs(motion.direction @ outline.along) > _SAME_WAY
            )
            is_belt = motion.runs and is_aligned
        else:
            is_belt = maps.loaded_share(outline.polygon) >= _LEAST_LOADED
        if is_belt:
            return Belt.of(outline.polygon * footage.size / size, footage.size, outline.along)

    # A camera close above a belt sees neither its edges nor, perhaps, any streak.
    whole = UNIT_SQUARE * size
    is_all_belt = maps.shows_only_load
    if footage.video:  # lanes can only be told apart once the direction is known
        is_all_belt = motion_in(whole, motion_in(whole).direction).fills_it
    return Belt.of(UNIT_SQUARE * footage.size, footage.size) if is_all_belt else None


def _motion_in(
    stretches: list[Stretch], size: Size, polygon: np.ndarray, along: np.ndarray | None = None
) -> _Motion:
    if not stretches or polygon_area(polygon) < _LEAST_SHARE * np.prod(size):
        return _Motion(False, None, False)
    view = BeltView(Belt.of(polygon, size, along), size)
    travels = []
    for stretch in sorted(stretches, key=lambda stretch: -stretch.running)[:2]:
        odometer = Odometer(view.mask)
        for seconds, grey in stretch.greys:
            travels.append(odometer.advance(view.cut(Frame(np.dstack([grey] * 3))), seconds))
    running = [travel for travel in travels if travel.is_running]
    if len(running) < _RUNNING * len(travels):
        changing = sum(travel.is_running or travel.is_slipping for travel in travels)
        return _Motion(changing >= _RUNNING * len(travels), None, False)
    way = view.in_frame(np.median([travel.velocity for travel in running], axis=0))
    lanes = np.mean(np.broadcast_arrays(*(travel.lane_matches for travel in running)), axis=0)
    return _Motion(True, way / (np.linalg.norm(way) + 1e-9), bool(np.all(lanes > _LANE_TRAVELS)))
