"""One camera's frame loop, on a thread of its own.

Only that thread changes the camera. Others send it requests, which it takes between two frames,
and read its `snapshot`. What it finds goes on a queue.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.health import State
from beltwatch.monitoring.observer import Observation, Observer
from beltwatch.site.events import AlarmEvent, Box, timestamp
from beltwatch.site.feed import End, Feed
from beltwatch.site.findings import Finding, FoundAlarm, FoundState, LastFrame, Snapshot, Timing
from beltwatch.site.models import Model
from beltwatch.site.setups import Setup
from beltwatch.site.storage.recordings import Recordings
from beltwatch.site.storage.views import forget_other_views, view_folder
from beltwatch.vision.geometry import Size, size_of
from beltwatch.vision.video import Frame

_log = logging.getLogger(__name__)
_TIMINGS_KEPT = 100
_LONGEST_STEP_SECONDS = 1  # a longer gap between two frames is no time in which the belt was seen


@dataclass(frozen=True)
class _Request:
    change: Callable[[], None]
    done: Future[None]


class Camera(threading.Thread):
    def __init__(self, setup: Setup, findings: SimpleQueue[Finding]) -> None:
        super().__init__(name=setup.name, daemon=True)
        self.setup = setup
        self.snapshot = Snapshot(setup.newest_whole_model(), setup.belt, time.monotonic())
        self.ended = threading.Event()  # its last finding is on the queue
        self._findings = findings
        self._inbox = SimpleQueue[Frame | End | _Request]()
        self._feed = Feed(setup.name, setup.settings, self._inbox.put)
        self._alarmer = self.alarmer_for(self.snapshot.model)
        self._observer: Observer | None = None
        self._view: Path | None = None
        self._recordings: Recordings | None = None
        self._follower: Callable[[Observation], None] | None = None
        self._last_seconds: float | None = None

    # For other threads. A request returns once the camera has carried it out.

    def use_model(self, model: Model) -> None:
        self._request(lambda: self._use(model, self.snapshot.belt))

    def use_belt(self, belt: Belt, model: Model) -> None:
        self._request(lambda: self._use(model, belt))

    def share_frames(self, follower: Callable[[Observation], None] | None) -> None:
        """`follower` gets each checked frame on the camera's thread, so it must not wait."""
        self._request(lambda: self._share_with(follower))

    def stop(self) -> None:
        self._feed.close()

    @property
    def fault(self) -> str:
        return self._feed.fault

    def alarmer_for(self, model: Model) -> Alarmer:
        rules = self.setup.settings.rules
        return Alarmer(model.detector, model.thresholds, rules, self.setup.ruler)

    def _request(self, change: Callable[[], None]) -> None:
        request = _Request(change, Future())
        self._inbox.put(request)
        request.done.result()

    # The camera's own thread. It outlives the frames, so that no request goes unanswered.

    def run(self) -> None:
        self.snapshot = replace(self.snapshot, heard=time.monotonic())
        self._feed.start()
        while True:
            match self._inbox.get():
                case Frame() as frame:
                    self._work_on(frame)
                    self._feed.ask_for_next()
                case _Request() as request:
                    self._carry_out(request)
                case End() as end:
                    self._finish(end)

    def _carry_out(self, request: _Request) -> None:
        try:
            request.change()
        except Exception as error:  # it is raised where the request was made
            request.done.set_exception(error)
        else:
            request.done.set_result(None)

    def _use(self, model: Model, belt: Belt | None) -> None:
        self._alarmer.detector = model.detector
        self._alarmer.thresholds = model.thresholds
        self.snapshot = replace(self.snapshot, model=model, belt=belt)

    def _share_with(self, follower: Callable[[Observation], None] | None) -> None:
        self._follower = follower

    def _work_on(self, frame: Frame) -> None:
        try:
            self._check(frame)
        except UserError as error:  # the polygon does not fit the frame
            self._give_up_on(frame, "moved", str(error))
        except Exception as error:  # whatever it is, the camera must say so and try the next frame
            _log.exception("Camera %s could not check a frame.", self.name)
            self._give_up_on(frame, "offline", repr(error))
        self._last_seconds = frame.seconds

    def _check(self, frame: Frame) -> None:
        started = time.monotonic()
        observation = self._observer_for(size_of(frame.picture)).glance(frame)
        alarms = self._alarmer.see(observation)
        for alarm in alarms:
            self._send_alarm(alarm)
        ended = time.monotonic()

        sees_running_belt = observation.state == "ok" and observation.is_running
        before = self.snapshot
        self.snapshot = replace(
            before,
            heard=ended,
            last_frame=LastFrame(
                frame.picture, frame.source_seconds, before.belt, self._alarmer.found
            ),
            frames=before.frames + 1,
            alarms=before.alarms + sum(not alarm.escalates for alarm in alarms),
            running_seconds=before.running_seconds
            + (self._step(frame) if sees_running_belt else 0),
            timings=(*before.timings, Timing(ended, 1000 * (ended - started)))[-_TIMINGS_KEPT:],
        )
        if observation.state:
            self._findings.put(FoundState(self.name, observation.state, frame.source_seconds))
        if recordings := self._recordings:
            recordings.add(frame, sees_running_belt)
            self.snapshot = replace(self.snapshot, recent=recordings.recent, kept=recordings.kept)
        if self._follower:
            self._follower(observation)

    def _step(self, frame: Frame) -> float:
        if self._last_seconds is None:
            return 0
        return min(_LONGEST_STEP_SECONDS, frame.seconds - self._last_seconds)

    def _observer_for(self, size: Size) -> Observer:
        """What was learned of one view says nothing of another."""
        settings = self.setup.settings
        belt = self.snapshot.belt
        if self._observer and (self._observer.belt, self._observer.size) == (belt, size):
            if time.monotonic() - self.snapshot.heard > settings.timeout_seconds:
                self._observer.health.interrupt()
            return self._observer
        view = view_folder(self.setup.site_folder, self.name, belt, size)
        memory = view / "surroundings.npz" if settings.is_live else None
        background = self.snapshot.model.detector.background
        self._observer = Observer(belt, size, settings.frozen_seconds, memory, background)
        self._alarmer.forget()
        if settings.is_live and view != self._view:
            forget_other_views(view)
            self._view = view
            self._recordings = Recordings(view / "frames")
        return self._observer

    def _give_up_on(self, frame: Frame, state: State, failure: str) -> None:
        self._observer = None
        unchecked = LastFrame(frame.picture, frame.source_seconds)
        self.snapshot = replace(self.snapshot, heard=time.monotonic(), last_frame=unchecked)
        self._send_failure(state, failure)

    def _finish(self, end: End) -> None:
        try:
            if end.failure:
                self._send_failure("offline", end.failure)
            for alarm in self._alarmer.finish():
                self._send_alarm(alarm)
        finally:
            self.ended.set()

    def _send_failure(self, state: State, failure: str) -> None:
        before = self.snapshot
        self.snapshot = replace(before, failures=before.failures + 1, failure=failure)
        self._findings.put(FoundState(self.name, state, before.source_seconds, failure))

    def _send_alarm(self, alarm: Alarm) -> None:
        model = self.snapshot.model
        event = AlarmEvent(
            time=timestamp(alarm.frame.arrived),
            camera=self.name,
            action="log" if model.disarmed else alarm.action,
            track=alarm.track,
            source_seconds=round(alarm.frame.source_seconds, 3),
            frame_size=size_of(alarm.frame.picture),
            escalates=alarm.escalates,
            armed=not model.disarmed,
            model=model.id,
            others=[Box(**other) for other in alarm.others],
            **alarm.box,
        )
        self._findings.put(FoundAlarm(event, alarm.frame.picture))
