"""The two signals that alarms raise: a stop that holds, and a warning that runs out."""

import time

from beltwatch.site.events import AlarmEvent
from beltwatch.site.storage.journal import Journal


class Stops:
    """The alarms that hold the belt, one for each camera. Only the recorder changes them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        holding = (entry.event for entry in journal.find(holding=True))
        self._held = {alarm.camera: alarm for alarm in holding if isinstance(alarm, AlarmEvent)}

    @property
    def held(self) -> list[AlarmEvent]:
        return list(self._held.values())

    def hold(self, alarm: AlarmEvent) -> None:
        """The journal has stored it as holding, in the same step as the event itself."""
        self._held[alarm.camera] = alarm

    def clear(self, alarm: AlarmEvent) -> None:
        self._journal.clear_stop(alarm.camera)
        del self._held[alarm.camera]


class Warnings:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: dict[str, float] = {}

    def turn_on(self, camera: str) -> None:
        self._until[camera] = time.monotonic() + self._seconds

    def is_on(self, camera: str) -> bool:
        return time.monotonic() < self._until.get(camera, 0)
