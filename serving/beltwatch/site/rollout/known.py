"""The objects that a site knows to have passed a camera, each with its frame."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.inference.cutouts import Cutout
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.site.events import AlarmEvent, MissEvent
from beltwatch.site.rollout.frames import read_if_whole
from beltwatch.site.rollout.responses import Source
from beltwatch.site.setups import Setup, fits
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.vision.geometry import size_of, warp_boxes

_MOST_READ = 1000  # events of a kind
_MOST_MARKED = 50  # of a class
_MOST_UNMARKED = 20
_MOST_CUTOUTS = 2  # of a class, from alarms and from misses
_LEAST_SIDE, _MOST_SIDE = 0.01, 0.9  # shares of the view, between which an object can be ridden


@dataclass(frozen=True)
class KnownObject:
    source: Source
    event: AlarmEvent | MissEvent
    frame: Path
    belt: Belt  # as it was in that frame

    def picture(self) -> np.ndarray | None:
        """None if it is damaged, or of another shape than its polygon is for."""
        picture = read_if_whole(self.frame)
        if picture is None or not fits(self.belt, size_of(picture)):
            return None
        return picture

    def cutout(self) -> Cutout | None:
        picture = self.picture()
        if picture is None:
            return None
        to_belt = BeltView(self.belt, size_of(picture)).to_belt
        place = warp_boxes(np.array([self.event.xyxy]), to_belt)[0]
        sides = place[2:] - place[:2]
        if not _LEAST_SIDE < sides.min() <= sides.max() < _MOST_SIDE:
            return None
        return Cutout.of(self.event.label, picture, place, np.linalg.inv(to_belt))


def known_objects(storage: SiteFolder, setup: Setup, belt: Belt) -> list[KnownObject]:
    """The newest of each class first. A withdrawn miss and a false alarm are no objects.

    `belt` is the setup's, as the camera watches it.
    """
    journal = storage.journal
    known = []
    for source, kind, mark, wanted, most in (
        (Source.CONFIRMED, "alarm", "true", "true", _MOST_MARKED),
        (Source.MISSED, "miss", "true", "true", _MOST_MARKED),
        # Among the last of any mark, so that marking those false brings up no older ones.
        (Source.UNMARKED, "alarm", None, None, _MOST_UNMARKED),
    ):
        counts = Counter[str]()
        for entry in journal.find(_MOST_READ, type=kind, camera=setup.name, mark=mark):
            event = entry.event
            assert isinstance(event, AlarmEvent | MissEvent)
            counts[event.label] += 1
            if counts[event.label] > most or entry.mark != wanted:
                continue
            then = setup.belt_at(event.time, event.frame_size)
            if own := belt if then == setup.belt else then:
                known.append(KnownObject(source, event, storage.pictures.frame(event.id), own))
    return known


def cutouts_of(known: Iterable[KnownObject]) -> list[Cutout]:
    """The newest of those that an operator vouched for."""
    counts = Counter[tuple[Source, str]]()
    cutouts = []
    for each in sorted(known, key=lambda each: each.event.time, reverse=True):
        kind = each.source, each.event.label
        is_wanted = each.source is not Source.UNMARKED and counts[kind] < _MOST_CUTOUTS
        if is_wanted and (cutout := each.cutout()):
            counts[kind] += 1
            cutouts.append(cutout)
    return cutouts
