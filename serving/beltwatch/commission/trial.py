"""Rides objects over a camera's own frames, along the middle and both edges. Each must alarm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beltwatch.common.sampling import spread
from beltwatch.inference.belt import on_belt
from beltwatch.inference.cutouts import Cutout
from beltwatch.inference.detections import Detections
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.belt_view import BeltView, small_grey
from beltwatch.monitoring.observer import Observation
from beltwatch.vision.geometry import box_areas, box_ious, clip_boxes, warp_boxes
from beltwatch.vision.video import Frame

LANES = {"one edge": 0.0, "the middle": 0.5, "the other edge": 1.0}
_EDGE_GAP = 0.05  # of the belt's width, between its edge and an object
_ASSUMED_SIZE = np.array([0.1, 0.15])  # along and across, as shares of the view
_MOST_LOOKS = 8  # more would only make the trial easier, and slower
_SAME_OBJECT = 0.2  # IoU


@dataclass(frozen=True)
class Ride:
    lane: str
    cutout: Cutout | None  # None where perfect detections were assumed
    alarms: list[Alarm]  # on the ridden object


def ride_objects(
    looks: Sequence[Observation], new_alarmer: Callable[[], Alarmer], cutouts: Sequence[Cutout]
) -> list[Ride]:
    """Without cut-outs the detections are taken to be perfect, and all that follows is tested."""
    objects: Sequence[Cutout | None] = list(cutouts) or [None]
    return [
        Ride(lane, cutout, _ride(looks, new_alarmer(), cutout, across))
        for lane, across in LANES.items()
        for cutout in objects
    ]


def failed_lanes(rides: Sequence[Ride]) -> list[str]:
    """One object may be lost among lumps of its own colour. A lane that loses most is blind."""
    alarmed = {lane: [bool(ride.alarms) for ride in rides if ride.lane == lane] for lane in LANES}
    return [lane for lane, results in alarmed.items() if np.mean(results) < 0.5]


def _ride(
    looks: Sequence[Observation], alarmer: Alarmer, cutout: Cutout | None, across: float
) -> list[Alarm]:
    size = np.array(cutout.size) if cutout else _ASSUMED_SIZE
    view = looks[-1].view
    places = _places(looks, size, across)
    boxes = clip_boxes(warp_boxes(places, np.linalg.inv(view.to_belt)), view.size)
    is_on_belt = on_belt(boxes, view.belt.polygon(view.size))
    shown = np.flatnonzero(
        (np.abs(places[:, :2] + size / 2 - 0.5) < 0.5).all(axis=1) & (box_areas(boxes) > 1)
    )
    box_at, alarms = {}, []
    for index in spread(shown.tolist(), _MOST_LOOKS):
        look = looks[index]
        box_at[look.frame.seconds] = boxes[index]
        if cutout:
            alarms += alarmer.see(_with_object(look, view, cutout, places[index]))
        else:
            xyxy = boxes[[index]][is_on_belt[[index]]]
            label = alarmer.detector.manifest.classes[0]
            alarms += alarmer.judge(look, Detections(xyxy, np.ones(len(xyxy)), [label] * len(xyxy)))
    return [
        alarm
        for alarm in alarms + alarmer.finish()
        if box_ious(np.array([alarm.box["xyxy"]]), box_at[alarm.frame.seconds][None]) > _SAME_OBJECT
    ]


def _places(looks: Sequence[Observation], size: np.ndarray, across: float) -> np.ndarray:
    """The object's box on the belt in each look. Halfway through, it is in its lane's middle."""
    reach = max(0, 0.5 - _EDGE_GAP - size[1] / 2)
    y = 0.5 + (2 * across - 1) * reach
    mask = looks[-1].view.mask
    in_frame = np.flatnonzero(mask[int(y * len(mask))])  # the frame may cut a lane short
    x = in_frame.mean() / mask.shape[1] if len(in_frame) else 0.5
    seconds = np.array([look.frame.seconds for look in looks])
    speed = np.median([look.travel.velocity[0] for look in looks if look.travel.is_running] or [0])
    xs = x + speed * (seconds - np.median(seconds))
    centres = np.c_[xs, np.full(len(xs), y)]
    return np.hstack([centres - size / 2, centres + size / 2])


def _with_object(
    look: Observation, view: BeltView, cutout: Cutout, place: np.ndarray
) -> Observation:
    picture = cutout.laid_on(look.frame.picture, place, np.linalg.inv(view.to_belt))
    frame = Frame(picture, look.frame.seconds)
    return replace(look, frame=frame, fixtures=look.fixtures.showing(small_grey(frame)))
