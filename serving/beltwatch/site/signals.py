"""The two signals that alarms raise: a stop that holds, and a warning that runs out."""

import time

from beltwatch.site.events import Stop
from beltwatch.site.storage.journal import Journal


class Stops:
    """What holds the belt, one stop for each object. Only the recorder changes them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        holding = (entry.event for entry in reversed(journal.find(holding=True)))
        self._held = {stop.id: stop for stop in holding if isinstance(stop, Stop)}

    @property
    def held(self) -> list[Stop]:
        """Oldest first. A stop's camera may no longer exist, and a precaution has none."""
        return list(self._held.values())

    def hold(self, stop: Stop) -> None:
        """The journal has stored it as holding, in the same step as the event itself."""
        self._held[stop.id] = stop

    def clear(self, stop: Stop) -> None:
        self._journal.clear_stop(stop.id)
        del self._held[stop.id]


class Warnings:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: dict[str, float] = {}

    def turn_on(self, camera: str) -> None:
        self._until[camera] = time.monotonic() + self._seconds

    def is_on(self, camera: str) -> bool:
        return time.monotonic() < self._until.get(camera, 0)
