"""The running site: it joins the parts, and hands what the cameras find to the recorder."""

import logging
import threading
import time
from queue import Empty, SimpleQueue

from beltwatch.site.camera import Camera
from beltwatch.site.events import CameraStatus, StatusEvent, UncheckedEvent
from beltwatch.site.findings import Finding, FoundAlarm, FoundState
from beltwatch.site.outputs.dispatch import Dispatch
from beltwatch.site.recorder import Recorder
from beltwatch.site.settings import Site
from beltwatch.site.setups import Setup
from beltwatch.site.states import States
from beltwatch.site.storage.folder import SiteFolder

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.1
_STALLED_SECONDS = 2  # without a tick, alarms may be waiting unseen: no camera is healthy
_LAST_FRAME_SECONDS = 2


class Station:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.storage = SiteFolder(site.folder, site.storage.max_mb)
        self._findings = SimpleQueue[Finding]()
        self.cameras: dict[str, Camera] = {}
        self._lost_releases: dict[str, tuple[str, ...]] = {}  # camera -> those that it still has
        for name, settings in site.cameras.items():
            setup = Setup(name, settings, site.folder, self.storage.overrides)
            releases = setup.overrides.releases
            self.cameras[name] = Camera(setup, self._findings)
            if setup.overrides.releases != releases:
                self._lost_releases[name] = setup.overrides.releases
        self.dispatch = Dispatch(site, self.storage.journal, self.status)
        self.recorder = Recorder(site, self.storage, self.dispatch)
        self._states = States()
        self._ticked = 0.0

    def start(self) -> None:
        self.dispatch.start(self.recorder.stops, self.recorder.acknowledge)
        self.recorder.start()
        self.storage.look_after(self.dispatch.names, self._held_ids)
        for camera in self.cameras.values():
            camera.start()
        _log.info("Watching %s.", ", ".join(self.cameras))

    def run(self, stopping: threading.Event) -> None:
        """Until it is told to stop, or its cameras are all files that have ended.

        The heartbeat and the findings share this thread, so one cannot go on without the other.
        It leaves the disk to other threads, so findings do not pile up behind slow storage.
        """
        while not (stopping.is_set() or self._have_all_ended()):
            self._take_findings()
            self._ticked = time.monotonic()
            if self.site.is_live:
                self._notice_silence()
        self._finish()

    def status(self) -> StatusEvent:
        is_ticking = time.monotonic() - self._ticked < _STALLED_SECONDS
        stopped = {alarm.camera for alarm in self.recorder.stops.held}
        is_all_stopped = bool(stopped - self.cameras.keys())  # it may be any camera's belt
        faults = self.storage.faults + self._about_lost_releases()
        cameras = {}
        for name, camera in self.cameras.items():
            model = camera.snapshot.model
            health = self._states.health_of(name, model)
            cameras[name] = CameraStatus(
                state=health.state,
                healthy=health.healthy and is_ticking,
                armed=health.armed,
                reason=health.reason,
                stop=name in stopped or is_all_stopped,
                warning=self.recorder.warnings.is_on(name),
                model=model.id,
            )
        return StatusEvent(
            site=self.site.name,
            healthy=all(camera.healthy for camera in cameras.values()),
            stop=bool(stopped),
            warning=any(camera.warning for camera in cameras.values()),
            heartbeat=int(self._ticked),
            storage_ok=not faults,
            storage_faults=faults,
            cameras=cameras,
        )

    def _held_ids(self) -> set[str]:
        return {stop.id for stop in self.recorder.stops.held}

    def _about_lost_releases(self) -> list[str]:
        """Until the camera's releases change again."""
        return [
            f"The model rolled out to {name} no longer loads, so an earlier one runs. "
            "The log says why. Roll it out again."
            for name, remaining in self._lost_releases.items()
            if self.cameras[name].setup.overrides.releases == remaining
        ]

    def _have_all_ended(self) -> bool:
        return all(camera.ended.is_set() for camera in self.cameras.values())

    def _take_findings(self) -> None:
        """Waits a tick for the first, then takes those that are there already."""
        try:
            first = self._findings.get(timeout=_TICK_SECONDS)
        except Empty:
            return
        self._take(first)
        for _ in range(self._findings.qsize()):
            self._take(self._findings.get())

    def _take(self, finding: Finding) -> None:
        match finding:
            case FoundAlarm():
                self.recorder.record_alarm(finding.event, finding.frame)
            case UncheckedEvent():
                self.recorder.record(finding)
            case FoundState():
                model = self.cameras[finding.camera].snapshot.model
                if event := self._states.update(finding, model):
                    self.recorder.record(event)

    def _notice_silence(self) -> None:
        """From this thread, so that it also notices a camera's own thread hanging."""
        for name, camera in self.cameras.items():
            snapshot = camera.snapshot
            if time.monotonic() - snapshot.heard > camera.setup.settings.timeout_seconds:
                self._take(FoundState(name, "offline", snapshot.source_seconds, camera.fault))

    def _finish(self) -> None:
        for camera in self.cameras.values():
            camera.stop()
        for camera in self.cameras.values():
            camera.ended.wait(_LAST_FRAME_SECONDS)
        self._take_findings()
        for name, camera in self.cameras.items():
            if camera.setup.settings.is_live:
                seconds = camera.snapshot.source_seconds
                self._take(FoundState(name, "offline", seconds, "beltwatch was stopped."))
        self._ticked = 0
        self.recorder.finish()
        self.dispatch.finish()
        self.storage.finish(self._held_ids())
        _log.info("Stopped.")
