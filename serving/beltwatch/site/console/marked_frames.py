"""Turns operators' marks and misses into one set of labels for each frame.

A frame teaches that all but its boxes is belt. So it gets only the boxes that were confirmed, and
is unfinished while it may show an object besides them.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.site.events import AlarmEvent, Box, MissEvent
from beltwatch.site.setups import Setup
from beltwatch.site.storage.journal import Journal
from beltwatch.site.storage.pictures import Pictures
from beltwatch.vision.geometry import Size, box_ious

_SAME_OBJECT_IOU = 0.5
_IN_VIEW_SECONDS = 3  # this near in time to a miss, a frame may show the missed object too
Boxed = Box | MissEvent
Marked = AlarmEvent | MissEvent


@dataclass(frozen=True)
class MarkedFrame:
    name: str
    time: str
    picture: Path
    size: Size
    belt: Belt | None
    boxes: list[Boxed]
    is_finished: bool


class Verdicts:
    """What operators have said of one camera's objects."""

    def __init__(self, true: list[AlarmEvent], false: list[AlarmEvent], misses: list[MissEvent]):
        self._false_ids = {alarm.id for alarm in false}
        self._false_tracks = {alarm.track for alarm in false}
        self._true_labels = {alarm.track: alarm.label for alarm in true}
        self._miss_times = sorted(_seconds(miss) for miss in misses)

    def labels_of(self, events: list[Marked]) -> tuple[list[Boxed], bool]:
        """The boxes of the frame that these events share, and whether they are all its objects."""
        rejected = [event for event in events if event.id in self._false_ids]
        own = [event for event in events if event.id not in self._false_ids]
        boxes: list[Boxed] = []
        for event in own:
            if not is_among(event, [box for box in boxes if box.label == event.label]):
                boxes.append(event)

        # Marked false here and true in another frame: there is an object, but not this box.
        doubtful: list[Boxed] = [event for event in rejected if event.track in self._true_labels]
        own_tracks = {event.track for event in events}
        for other in (other for event in events for other in event.others):
            if other.track in own_tracks or is_among(other, [*boxes, *rejected]):
                continue
            if other.real:
                boxes.append(other)
            elif other.track in self._true_labels:
                boxes.append(other.model_copy(update={"label": self._true_labels[other.track]}))
            elif other.real is None and other.track not in self._false_tracks:
                doubtful.append(other)

        # An operator who reported a miss has looked at the whole frame.
        seen = [box for event in own if isinstance(event, MissEvent) for box in event.others]
        settled = [*boxes, *(box for box in seen if box.real is False)]
        has_miss = any(isinstance(event, MissEvent) for event in own)
        may_show_miss = not has_miss and self._is_near_miss(events[0])
        return boxes, not may_show_miss and all(is_among(box, settled) for box in doubtful)

    def _is_near_miss(self, event: Marked) -> bool:
        first = bisect_left(self._miss_times, _seconds(event) - _IN_VIEW_SECONDS)
        return first < bisect_left(self._miss_times, _seconds(event) + _IN_VIEW_SECONDS)


def marked_frames(setup: Setup, journal: Journal, pictures: Pictures) -> list[MarkedFrame]:
    """A miss that is not marked true was withdrawn, and says nothing."""
    true = journal.events(AlarmEvent, camera=setup.name, mark="true")[::-1]
    false = journal.events(AlarmEvent, camera=setup.name, mark="false")[::-1]
    misses = journal.events(MissEvent, camera=setup.name, mark="true")[::-1]
    verdicts = Verdicts(true, false, misses)

    # An event's time is its frame's. An alarm comes first, since it kept the frame at full size.
    by_frame = defaultdict[str, list[Marked]](list)
    marked: list[Marked] = [*sorted(true + false, key=lambda alarm: alarm.id), *misses]
    for event in marked:
        by_frame[event.time].append(event)

    frames = []
    for time, events in sorted(by_frame.items()):
        if first := next((event for event in events if pictures.frame(event.id).exists()), None):
            picture, size = pictures.frame(first.id), first.frame_size
            belt = setup.belt_at(time, size)
            frames.append(
                MarkedFrame(first.id, time, picture, size, belt, *verdicts.labels_of(events))
            )
    return frames


def is_among(box: Boxed, others: list[Boxed]) -> bool:
    corners = np.array([other.xyxy for other in others]).reshape(-1, 4)
    return bool((box_ious(np.array([box.xyxy]), corners) >= _SAME_OBJECT_IOU).any())


def _seconds(event: Marked) -> float:
    return datetime.fromisoformat(event.time).timestamp()
