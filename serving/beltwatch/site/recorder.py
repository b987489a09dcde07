"""The one way in for events: each is stored, sets its signal, and is then sent."""

import threading
from typing import TypeVar

import numpy as np

from beltwatch.site.events import AcknowledgedEvent, AlarmEvent, Event, MissEvent
from beltwatch.site.outputs.dispatch import Dispatch
from beltwatch.site.settings import Modbus, Site
from beltwatch.site.signals import Stops, Warnings
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.journal import Mark

E = TypeVar("E", bound=Event)
Pictured = TypeVar("Pictured", AlarmEvent, MissEvent)


class Recorder:
    """Any thread may call it. Its lock gives the journal and every output the same order."""

    def __init__(self, site: Site, storage: SiteFolder, dispatch: Dispatch) -> None:
        self.stops = Stops(storage.journal)
        self.warnings = Warnings((site.modbus or Modbus()).warning_seconds)
        self._site_name = site.name
        self._storage = storage
        self._dispatch = dispatch
        self._lock = threading.RLock()

    def record(self, event: E) -> E:
        """Returns the event as it was stored."""
        return self._record(event, is_sent=True)

    def record_alarm(self, alarm: AlarmEvent, frame: np.ndarray) -> None:
        alarm = self._with_picture(alarm, frame)
        if alarm.action == "warn":
            self.warnings.turn_on(alarm.camera)
        self._record(alarm, is_sent=alarm.action != "log")

    def record_miss(self, miss: MissEvent, frame: np.ndarray) -> MissEvent:
        return self._record(self._with_picture(miss, frame), is_sent=False, mark="true")

    def replace_miss(self, miss: MissEvent, frame: np.ndarray) -> MissEvent:
        """Takes the place of the miss of the same id, and is drawn again."""
        miss = self._with_picture(miss, frame).model_copy(update={"site": self._site_name})
        self._storage.journal.replace(miss)
        return miss

    def drop_miss(self, miss_id: str) -> None:
        self._storage.journal.drop(miss_id)
        self._storage.pictures.remove(miss_id)

    def acknowledge(self, camera: str | None, by: str, alarm_id: str | None = None) -> None:
        """Clears a camera's stops, or every stop. With `alarm_id`, only that one."""
        with self._lock:
            for alarm in self.stops.held:
                if camera in (None, alarm.camera) and alarm_id in (None, alarm.id):
                    self.stops.clear(alarm)
                    self.record(AcknowledgedEvent(camera=alarm.camera, alarm=alarm.id, by=by))

    def _with_picture(self, event: Pictured, frame: np.ndarray) -> Pictured:
        picture = self._storage.pictures.draw_and_save(event.id, frame, event.xyxy, event.label)
        return event.model_copy(update={"picture": picture})

    def _record(self, event: E, is_sent: bool, mark: Mark | None = None) -> E:
        event = event.model_copy(update={"site": self._site_name})
        stop = event if isinstance(event, AlarmEvent) and event.action == "stop" else None
        with self._lock:
            outputs = self._dispatch.names if is_sent else []
            self._storage.journal.add(event, outputs, holding=stop is not None, mark=mark)
            if stop:
                self.stops.hold(stop)
            if is_sent:
                self._dispatch.send(event)
            self._dispatch.print(event)
        return event
