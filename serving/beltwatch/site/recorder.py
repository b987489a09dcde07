"""The one way in for events: each sets its signal at once, is stored, and is then sent."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass
from queue import Queue
from typing import TypeVar

import numpy as np

from beltwatch.site.events import AcknowledgedEvent, AlarmEvent, Event, MissEvent, Stop
from beltwatch.site.outputs.dispatch import Dispatch
from beltwatch.site.settings import Modbus, Site
from beltwatch.site.signals import Stops, Warnings
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.journal import Mark
from beltwatch.site.storage.pictures import address_of

E = TypeVar("E", bound=Event)
_PATIENCE_SECONDS = 0.25  # after that an event is sent, stored or not
_REPLAY_PATIENCE_SECONDS = 60
_GLANCE_SECONDS = 0.01
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Leaving:
    event: Event
    is_sent: bool  # or else only printed
    deadline: float
    picture: Future[str | None] | None


class Recorder:
    """Any thread may call it. Its lock gives the journal and every output the same order.

    Other threads do the storing, so nothing under that lock waits for it.
    """

    def __init__(self, site: Site, storage: SiteFolder, dispatch: Dispatch) -> None:
        self.stops = Stops(site.name, storage)
        self.warnings = Warnings((site.modbus or Modbus()).warning_seconds)
        self._site = site
        self._storage = storage
        self._dispatch = dispatch
        self._lock = threading.RLock()
        self._leaving = Queue[_Leaving]()
        self._unsent_stops: set[str] = set()

    def start(self) -> None:
        """Once the outputs have started, and before the cameras do."""
        with self._lock:
            for stop in self.stops.unknown_to_journal:
                self._pass_on(stop, is_sent=True)
        threading.Thread(target=self._keep_sending, name="recorder", daemon=True).start()

    def finish(self) -> None:
        """Returns once the outputs have been handed every event."""
        self._leaving.join()

    def record(self, event: E) -> E:
        """Returns the event as it is stored."""
        event = event.model_copy(update={"site": self._site.name})
        self._pass_on(event, is_sent=True)
        return event

    def record_alarm(self, alarm: AlarmEvent, frame: np.ndarray) -> None:
        picture = self._storage.pictures.save_soon(alarm.id, frame, alarm.xyxy, alarm.label)
        alarm = alarm.model_copy(update={"site": self._site.name, "picture": address_of(alarm.id)})
        with self._lock:
            if alarm.action == "stop":
                self.stops.hold(alarm)
            if alarm.action == "warn":
                self.warnings.turn_on(alarm.camera)
            self._pass_on(alarm, is_sent=alarm.action != "log", picture=picture)
        picture.add_done_callback(lambda _: self._correct(alarm, picture))
        if not self._site.is_live:  # a replay is in no hurry, and may outrun the disk
            wait([picture])

    def record_miss(self, miss: MissEvent, frame: np.ndarray) -> MissEvent:
        miss = self._drawn(miss, frame)
        self._pass_on(miss, is_sent=False, mark="true")
        return miss

    def replace_miss(self, miss: MissEvent) -> None:
        """Takes the place of the miss of the same id, and is drawn again."""
        self._storage.pictures.redraw(miss.id, miss.xyxy, miss.label)
        self._storage.journal.replace(miss)

    def drop_miss(self, miss_id: str) -> None:
        self._storage.journal.drop(miss_id)
        self._storage.pictures.remove(miss_id)

    def acknowledge(self, camera: str | None, by: str, alarm_id: str | None = None) -> None:
        """Clears a camera's stops, or every stop. With `alarm_id`, only that one."""
        with self._lock:
            seen = [
                stop
                for stop in self.stops.held
                if self._may_clear(camera, stop) and alarm_id in (None, stop.id)
            ]
            if seen:
                self.stops.clear(seen)
            for stop in seen:
                self.record(AcknowledgedEvent(camera=stop.camera, alarm=stop.id, by=by))

    def _may_clear(self, camera: str | None, stop: Stop) -> bool:
        """A stop of no known camera may be on any belt, so one of several cannot answer for it."""
        return camera in (None, stop.camera) or list(self._site.cameras) == [camera]

    def _drawn(self, miss: MissEvent, frame: np.ndarray) -> MissEvent:
        picture = self._storage.pictures.draw_and_save(miss.id, frame, miss.xyxy, miss.label)
        return miss.model_copy(update={"site": self._site.name, "picture": picture})

    def _correct(self, alarm: AlarmEvent, picture: Future[str | None]) -> None:
        if not _has_failed(picture):
            return
        alarm = alarm.model_copy(update={"picture": None})
        with self._lock:
            self._storage.journal.replace(alarm)
            if alarm.action == "stop":
                self.stops.replace(alarm)

    def _pass_on(
        self,
        event: Event,
        is_sent: bool,
        mark: Mark | None = None,
        picture: Future[str | None] | None = None,
    ) -> None:
        is_stop = isinstance(event, Stop) and event.action == "stop"
        patience = _PATIENCE_SECONDS if self._site.is_live else _REPLAY_PATIENCE_SECONDS
        with self._lock:
            outputs = self._dispatch.names if is_sent else []
            self._storage.journal.add(event, outputs, holding=is_stop, mark=mark)
            if is_stop:
                self._unsent_stops.add(event.id)
            self._leaving.put(_Leaving(event, is_sent, time.monotonic() + patience, picture))

    def _keep_sending(self) -> None:
        while True:
            leaving = self._leaving.get()
            try:
                self._send(leaving)
            except Exception:  # the next event must still go
                _log.exception("An event could not be handed to the outputs.")
            self._unsent_stops.discard(leaving.event.id)
            self._leaving.task_done()

    def _send(self, leaving: _Leaving) -> None:
        event = leaving.event
        if leaving.picture:
            wait([leaving.picture], max(0, leaving.deadline - time.monotonic()))
            if _has_failed(leaving.picture):
                event = event.model_copy(update={"picture": None})
        self._wait_for_journal(leaving.deadline)
        if leaving.is_sent:
            self._dispatch.send(event)
        self._dispatch.print(event)

    def _wait_for_journal(self, deadline: float) -> None:
        """A stop has a record of its own, so neither it nor an event ahead of it waits."""
        journal = self._storage.journal
        while not (self._unsent_stops or journal.fault or time.monotonic() > deadline):
            if journal.settle(_GLANCE_SECONDS):
                return


def _has_failed(picture: Future[str | None]) -> bool:
    return picture.done() and picture.result() is None
