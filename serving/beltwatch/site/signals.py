"""The two signals that alarms raise: a stop that holds, and a warning that runs out."""

import logging
import time
from collections import deque

from beltwatch.site.events import PrecautionEvent, Stop
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.journal import UnreadableError
from beltwatch.site.storage.stop_record import RecordedStops

# For each camera. More do not come before a belt stands, so nobody is acknowledging them.
MOST_STOPS = 50
_RELEASES_REMEMBERED = 1000
_log = logging.getLogger(__name__)


class Stops:
    """What holds the belt, one stop for each object. Only the recorder changes them.

    After a restart a stop holds if either the stop record or the journal says so.
    """

    def __init__(self, site_name: str, storage: SiteFolder) -> None:
        self._record = storage.stop_record
        self._journal = storage.journal
        recorded = self._record.found or RecordedStops()
        self._released = deque(recorded.released, _RELEASES_REMEMBERED)
        in_journal, journal_doubt = self._read_journal(storage)
        self._in_journal = {stop.id for stop in in_journal}
        for stop_id in self._in_journal & set(self._released):
            self._journal.clear_stop(stop_id)
        known = {stop.id: stop for stop in [*in_journal, *recorded.held]}
        held = (stop for stop in known.values() if stop.id not in self._released)
        # Oldest first. A stop's camera may no longer exist, and a precaution has none.
        self.held: tuple[Stop, ...] = tuple(sorted(held, key=lambda stop: stop.time))

        if doubt := self._record.doubt or (journal_doubt if self._record.found is None else ""):
            self._take_precaution(site_name, doubt)
        if not self._record.save_first(self._as_recorded()):  # then nor could the last run
            self._take_precaution(site_name, "stops cannot be recorded in the storage folder")
            self._record.save(self._as_recorded())

    @property
    def unknown_to_journal(self) -> list[Stop]:
        """Of those that held at the start. They may never have been sent."""
        return [stop for stop in self.held if stop.id not in self._in_journal]

    def hold(self, stop: Stop) -> None:
        own = [other for other in self.held if other.camera == stop.camera]
        self._change_to([*self.held, stop], released=own[: max(0, len(own) + 1 - MOST_STOPS)])

    def replace(self, stop: Stop) -> None:
        self._change_to([stop if other.id == stop.id else other for other in self.held], [])

    def clear(self, stops: list[Stop]) -> None:
        self._change_to(list(self.held), released=stops)

    def _change_to(self, stops: list[Stop], released: list[Stop]) -> None:
        released_ids = {stop.id for stop in released}
        held = [stop for stop in stops if stop.id not in released_ids]
        self._released.extend(released_ids)
        self._record.save(RecordedStops(held, list(self._released)))
        self.held = tuple(held)
        for stop_id in released_ids:
            self._journal.clear_stop(stop_id)

    def _as_recorded(self) -> RecordedStops:
        return RecordedStops(list(self.held), list(self._released))

    def _read_journal(self, storage: SiteFolder) -> tuple[list[Stop], str]:
        """Its stops, and why they may not be all."""
        try:
            return self._journal.holding(), storage.loss
        except UnreadableError:
            return [], "events.db cannot be read"

    def _take_precaution(self, site_name: str, doubt: str) -> None:
        if any(isinstance(stop, PrecautionEvent) for stop in self.held):
            return
        text = (
            f"It is not known whether a stop was held when beltwatch last ran: {doubt}. "
            "Check every belt, then acknowledge."
        )
        _log.error("%s", text)
        self.held += (PrecautionEvent(site=site_name, text=text),)


class Warnings:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: dict[str, float] = {}

    def turn_on(self, camera: str) -> None:
        self._until[camera] = time.monotonic() + self._seconds

    def is_on(self, camera: str) -> bool:
        return time.monotonic() < self._until.get(camera, 0)
