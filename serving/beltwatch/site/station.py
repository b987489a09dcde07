"""The running site: its cameras, and all that becomes of their events."""

import contextlib
import fcntl
import math
import sqlite3
import threading
import time
from typing import Any

import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.inference.images import shrunk, to_jpeg
from beltwatch.monitoring.alarms import Alarm
from beltwatch.site.camera import Camera
from beltwatch.site.outputs.courier import Courier, Output
from beltwatch.site.outputs.lines import Lines
from beltwatch.site.outputs.modbus import ModbusSignals
from beltwatch.site.outputs.mqtt import MqttOutput
from beltwatch.site.outputs.webhook import WebhookOutput
from beltwatch.site.settings import Modbus, Site
from beltwatch.site.storage.journal import Event, Journal, new_event, timestamp
from beltwatch.site.storage.overrides import Overrides
from beltwatch.site.storage.pictures import Pictures
from beltwatch.vision.draw import draw_boxes
from beltwatch.vision.geometry import size_of

_TICK_SECONDS, _TIDY_SECONDS = 0.1, 15
_LAST_DELIVERY_SECONDS = 5


class Station:
    def __init__(self, site: Site) -> None:
        self.site, self.choices = site, Overrides(site.folder)
        self.cameras = {
            name: Camera(name, settings, site.folder, self.choices, self)
            for name, settings in site.cameras.items()
        }
        site.folder.mkdir(parents=True, exist_ok=True)
        self._claim = (site.folder / "lock").open("a")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{site.folder}: another `beltwatch watch` is using it.") from None
        self.journal, self.pictures = Journal(site.folder / "events.db"), Pictures(site.folder)
        self.stops = {event["camera"]: event for event in self.journal.find(holding=True)}
        self._warnings: dict[str, float] = {}  # by camera, until when
        self._lock, self._ticked = threading.RLock(), 0.0
        self._printer = Courier(Lines(), [], lambda *_: None, self.status)
        self.couriers: list[Courier] = []

    def run(self, stopping: threading.Event) -> None:
        """Until it is told to stop, or its cameras are all files that have ended."""
        tidied = 0.0
        while not stopping.wait(_TICK_SECONDS) and any(c.is_alive() for c in self.cameras.values()):
            self._ticked = time.monotonic()
            self.journal.catch_up()
            for camera in self.cameras.values() if self.site.is_live else ():
                camera.check_pulse()
            if self._ticked - tidied > _TIDY_SECONDS:
                tidied = self._ticked
                threading.Thread(target=self._tidy, daemon=True).start()  # the heartbeat goes on
        self._finish()

    def emit(
        self, event: Event, is_sent: bool = True, holding: bool = False, mark: str | None = None
    ) -> None:
        """Stores the event, then sends it."""
        event["site"], couriers = self.site.name, self.couriers if is_sent else []
        with self._lock:
            self.journal.add(event, [courier.output.name for courier in couriers], holding, mark)
            if holding:
                self.stops[event["camera"]] = event
            for courier in [*couriers, self._printer]:
                courier.put(event)

    def raise_alarm(self, camera: Camera, alarm: Alarm) -> None:
        frame, box = alarm.frame, alarm.box
        action = "log" if camera.model.disarmed else alarm.action
        event = new_event("alarm", camera.name, **box, action=action, track=alarm.track)
        event |= {
            "time": timestamp(frame.arrived),
            "source_seconds": round(frame.source_seconds, 3),
            "frame_size": size_of(frame.picture),
            "escalates": alarm.escalates,
            "armed": not camera.model.disarmed,
            "model": camera.model.id,
            "others": alarm.others,
        }
        event["picture"] = self.save_pictures(event, frame.picture)
        if action == "warn":
            seconds = (self.site.modbus or Modbus()).warning_seconds
            self._warnings[camera.name] = time.monotonic() + seconds
        self.emit(event, is_sent=action != "log", holding=action == "stop")

    def save_pictures(self, event: Event, frame: np.ndarray) -> str | None:
        small = shrunk(frame, 640)
        xyxy = np.array([event["xyxy"]]) * small.shape[1] / frame.shape[1]
        shown = to_jpeg(draw_boxes(small, None, xyxy, [event["label"]]))
        return self.pictures.save(event["id"], shown, to_jpeg(frame, 92))

    def acknowledge(self, camera: str | None, by: str, alarm: str | None = None) -> None:
        """Releases a camera's stop, or every camera's. With `alarm`, only if that holds it."""
        with self._lock:
            for name, held in list(self.stops.items()):
                if camera in (None, name) and alarm in (None, held["id"]):
                    self.journal.release(name)
                    del self.stops[name]
                    self.emit(new_event("acknowledged", name, alarm=held["id"], by=by))

    def status(self) -> Event:
        now, stops = time.monotonic(), dict(self.stops)
        is_alive = now - self._ticked < 2  # or nothing would notice a camera going silent
        cameras: dict[str, dict[str, Any]] = {}
        for name, camera in self.cameras.items():
            cameras[name] = camera.health | {
                "stop": name in stops,
                "warning": now < self._warnings.get(name, 0),
                "model": camera.model.id,
            }
            cameras[name]["healthy"] &= is_alive
        return new_event("status", None, site=self.site.name, online=True) | {
            "healthy": all(camera["healthy"] for camera in cameras.values()),
            "stop": bool(stops),
            "warning": any(camera["warning"] for camera in cameras.values()),
            "heartbeat": int(self._ticked),
            "storage_ok": not (self.journal.is_behind or self.pictures.has_failed),
            "cameras": cameras,
        }

    def start(self) -> None:
        site = self.site
        outputs: list[Output] = [*map(WebhookOutput, site.webhooks)]
        outputs += [MqttOutput(site.mqtt, site.name)] if site.mqtt else []
        for output in {output.name: output for output in outputs}.values():
            waiting = self.journal.waiting_for(output.name)
            self.couriers.append(Courier(output, waiting, self.journal.delivered, self.status))
        if site.modbus:
            ModbusSignals(site.modbus, list(self.cameras), self.status, self.acknowledge).start()
        for thread in [self._printer, *self.couriers, *self.cameras.values()]:
            thread.start()

    def _tidy(self) -> None:
        outputs = [courier.output.name for courier in self.couriers]
        with contextlib.suppress(OSError, sqlite3.OperationalError):  # the next round tries again
            self.pictures.keep_within(self.site.storage.max_mb * 1e6, self.journal, outputs)

    def _finish(self) -> None:
        for camera in self.cameras.values():
            camera.stop()
        for camera in self.cameras.values():
            camera.join(2)
            if camera.settings.is_live:
                camera.report("offline", "beltwatch was stopped.")
        self._ticked, deadline = 0, time.monotonic() + _LAST_DELIVERY_SECONDS
        for courier in self.couriers:
            courier.finish(deadline)
        self._printer.finish(deadline if self.site.is_live else math.inf)  # a slow pipe gets it all
        self._tidy()
