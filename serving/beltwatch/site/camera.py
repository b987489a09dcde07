"""One camera at work, on a thread of its own."""

import hashlib
import shutil
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, read_belt
from beltwatch.inference.detections import Detections
from beltwatch.inference.ruler import Ruler
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.health import REMEDIES, State
from beltwatch.monitoring.observer import Observation, Observer
from beltwatch.monitoring.sources import LiveSource
from beltwatch.site.models import Model, load_model
from beltwatch.site.settings import CameraSettings
from beltwatch.site.storage.journal import Event, new_event
from beltwatch.site.storage.overrides import Overrides
from beltwatch.site.storage.recordings import Recordings
from beltwatch.vision.geometry import Size, size_of
from beltwatch.vision.video import Frame, VideoFile

CONFIGURED = ""  # in place of a release: the site file's own bundle


class Listener(Protocol):
    def emit(self, event: Event) -> None: ...
    def raise_alarm(self, camera: "Camera", alarm: Alarm) -> None: ...


class Camera(threading.Thread):
    def __init__(
        self, name: str, settings: CameraSettings, folder: Path, choices: Overrides, site: Listener
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.settings, self.folder, self._choices, self._site = settings, folder, choices, site
        assert settings.model
        self.model = load_model(settings.model, name, settings)
        belt = read_belt(settings.belt) if settings.belt else self.model.detector.belt
        self.choices = choices.of(name, self.model.detector.manifest.identity, belt)
        self.ruler = Ruler.given(settings.belt_width_mm, settings.belt_length_mm)
        if self.belt and self.belt.size:
            self._check(self.belt, self.belt.size)
        self.model = self._newest_whole_model()
        self.lookout = self.lookout_for(self.model)
        self._source: Iterable[Frame]
        if settings.file:
            self._source = VideoFile(settings.file)  # refuses one that cannot be read
        if settings.is_live:
            source = settings.source.get_secret_value()
            self._source = LiveSource(source, settings.timeout_seconds, settings.max_fps)

        self.state: State | None = None
        self.reason = self.failure = ""
        self.recordings: Recordings | None = None
        self.shown: tuple[Observation, Detections | None] | None = None  # the last frame
        self.on_glance: Callable[[Observation], None] | None = None  # a rollout's shadow
        self.frames = self.alarms = 0
        self.running_seconds = 0.0  # healthy, with the belt moving
        self.timings = deque[tuple[float, float]](maxlen=100)  # a frame's end, and its ms
        self._eyes: Observer | None = None
        self._heard, self._stopping = time.monotonic(), False
        self._working, self._reporting = threading.Lock(), threading.Lock()

    @property
    def belt(self) -> Belt | None:
        return self.choices.drawn_belt or self.choices.configured_belt

    def model_of(self, release: str) -> Model:
        folder = self.folder / "releases" / release if release else self.settings.model
        assert folder
        return load_model(
            folder, self.name, self.settings, release not in self.choices.stale_fixtures
        )

    def lookout_for(self, model: Model) -> Alarmer:
        return Alarmer(model.detector, model.thresholds, self.settings.rules, self.ruler)

    def use(self, model: Model) -> None:
        """Between two frames."""
        with self._working:
            self.model = model
            self.lookout.detector, self.lookout.thresholds = model.detector, model.thresholds

    def draw_belt(self, belt: Belt) -> None:
        """The camera may have moved, so its commissioned fixtures no longer count."""
        assert belt.size
        self._check(belt, belt.size)
        self.choices.drawn_belt = belt
        self.choices.stale_fixtures = [CONFIGURED, *self.choices.releases]
        self.use(self._newest_whole_model())
        self._choices.save()

    def run(self) -> None:
        self._heard = time.monotonic()
        try:
            for frame in self._source:
                if self._stopping:
                    break
                self._work_on(frame)
        except UserError as error:
            self.failure = str(error)
            self.report("offline", self.failure)
        for alarm in self.lookout.finish():
            self._site.raise_alarm(self, alarm)

    def stop(self) -> None:
        self._stopping = True
        if isinstance(self._source, LiveSource):
            self._source.close()

    def check_pulse(self) -> None:
        """From another thread, so that it also notices this one hanging."""
        if time.monotonic() - self._heard > self.settings.timeout_seconds:
            self.report("offline")

    def report(self, state: State, reason: str = "") -> None:
        with self._reporting:
            if state != self.state:
                self.state, self.reason = state, reason or REMEDIES[state]
                seconds = self.shown and round(self.shown[0].frame.source_seconds, 3)
                self._site.emit(
                    new_event("health", self.name, **self.health, source_seconds=seconds)
                )

    @property
    def health(self) -> dict[str, Any]:
        return {
            "state": self.state or "offline",
            "healthy": self.state == "ok" and not self.model.disarmed,
            "armed": not self.model.disarmed,
            "reason": (self.reason or self.model.disarmed or "") if self.state else "starting.",
        }

    def _work_on(self, frame: Frame) -> None:
        started, before = time.monotonic(), self.shown and self.shown[0]
        try:
            with self._working:
                glance = self._eyes_for(size_of(frame.picture)).glance(frame)
                for alarm in self.lookout.see(glance):
                    self.alarms += not alarm.escalates
                    self._site.raise_alarm(self, alarm)
        except Exception as error:  # whatever it is, the camera must say so and try the next frame
            self._eyes, self._heard = None, time.monotonic()
            self.shown = Observation.unread(frame), None
            self.failure = str(error) if isinstance(error, UserError) else repr(error)
            self.report("moved" if isinstance(error, UserError) else "offline", self.failure)
            return
        self.shown = glance, self.lookout.found
        self._heard, self.frames = time.monotonic(), self.frames + 1
        self.timings.append((self._heard, 1000 * (self._heard - started)))
        if glance.state:
            self.report(glance.state)
        if before and glance.state == "ok" and glance.is_running:
            self.running_seconds += min(1, frame.seconds - before.frame.seconds)
        if self.recordings:
            self.recordings.add(glance)
        if listener := self.on_glance:
            listener(glance)

    def _eyes_for(self, size: Size) -> Observer:
        eyes, belt = self._eyes, self.belt
        if eyes and (eyes.belt, eyes.size) == (belt, size):
            if time.monotonic() - self._heard > self.settings.timeout_seconds:
                eyes.health.interrupt()
            return eyes
        # What was learned of one view says nothing of another.
        own = self.folder / "cameras" / self.name
        view = own / hashlib.sha256(repr((belt, size)).encode()).hexdigest()[:12]
        memory = view / "surroundings.npz" if self.settings.is_live else None
        background = self.model.detector.background
        self._eyes = Observer(belt, size, self.settings.frozen_seconds, memory, background)
        self.lookout.forget()
        if self.settings.is_live and not (
            self.recordings and self.recordings.folder.parent == view
        ):
            for old in set(own.glob("*")) - {view}:
                shutil.rmtree(old, ignore_errors=True)
            self.recordings = Recordings(view / "frames")
        return self._eyes

    def _check(self, belt: Belt, size: Size) -> None:
        try:
            polygon = belt.polygon(size)
            if self.ruler:
                self.ruler.matrix(polygon, size)
        except UserError as error:
            raise UserError(f"camera {self.name}: {error}") from None

    def _newest_whole_model(self) -> Model:
        while self.choices.releases:
            try:
                return self.model_of(self.choices.releases[-1])
            except UserError as error:
                self.choices.releases.pop()
                print(f"camera {self.name} goes back one model: {error}", file=sys.stderr)
        return self.model_of(CONFIGURED)
