"""One camera's frame loop, on a thread of its own.

Only that thread changes the camera. Others send it requests, which it takes between two frames,
and read its `snapshot`. What it finds goes on a queue.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from queue import SimpleQueue

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, check_outline
from beltwatch.inference.images import decode_image
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.coverage import Gap
from beltwatch.monitoring.health import OK
from beltwatch.monitoring.monitor import Monitor, check_motion
from beltwatch.monitoring.observer import Observation
from beltwatch.site.events import AlarmEvent, Box, UncheckedEvent, timestamp
from beltwatch.site.feed import End, Feed
from beltwatch.site.findings import (
    Finding,
    FoundAlarm,
    FoundState,
    FrameCounts,
    LastFrame,
    Snapshot,
    Timing,
)
from beltwatch.site.models import Model
from beltwatch.site.setups import Setup
from beltwatch.site.storage.recordings import Recordings
from beltwatch.site.storage.views import ViewFolder
from beltwatch.vision.geometry import Size
from beltwatch.vision.video import Frame

_log = logging.getLogger(__name__)
_TIMINGS_KEPT = 100
_MOTION_FRAMES = 25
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
        self._monitor: Monitor | None = None
        self._view: ViewFolder | None = None
        self._recordings: Recordings | None = None
        self._follower: Callable[[Observation], None] | None = None
        self._last_seconds: float | None = None

    # For other threads. A request returns once the camera has carried it out.

    def use_model(self, model: Model) -> None:
        self._request(lambda: self._use(model, self.snapshot.belt))

    def check_belt(self, belt: Belt) -> None:
        """Refuses a polygon that is crossed or tiny, or beside the belt of the last seconds."""
        assert belt.size
        check_outline(belt.polygon(belt.size), belt.size)
        frames = (
            Frame(decode_image(recent.jpeg, "a recent frame"), recent.arrived)
            for recent in self.snapshot.recent[-_MOTION_FRAMES:]
        )
        check_motion(belt, frames, f"camera {self.name}")

    def use_belt(self, belt: Belt, model: Model) -> None:
        self._request(lambda: self._start_anew(model, belt))

    def share_frames(self, follower: Callable[[Observation], None] | None) -> None:
        """`follower` gets each checked frame on the camera's thread, so it must not wait."""
        self._request(lambda: self._share_with(follower))

    def stop(self) -> None:
        self._feed.close()

    @property
    def fault(self) -> str:
        return self._feed.fault

    @property
    def counts(self) -> FrameCounts:
        return self._feed.counts(worked_on=self.snapshot.frames)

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

    def _start_anew(self, model: Model, belt: Belt) -> None:
        """Also for the same polygon: the camera may have moved, or its size been corrected."""
        self._use(model, belt)
        self._monitor = None
        if self._view:
            self._view.forget()

    def _share_with(self, follower: Callable[[Observation], None] | None) -> None:
        self._follower = follower

    def _work_on(self, frame: Frame) -> None:
        try:
            self._check(frame)
        except Exception as error:  # whatever it is, the camera must say so and try the next frame
            _log.exception("Camera %s could not check a frame.", self.name)
            self._monitor = None
            unchecked = LastFrame(frame.picture, frame.source_seconds)
            self.snapshot = replace(self.snapshot, heard=time.monotonic(), last_frame=unchecked)
            self._send_failure(str(error) if isinstance(error, UserError) else repr(error))
        self._last_seconds = frame.seconds

    def _check(self, frame: Frame) -> None:
        started = time.monotonic()
        outcome = self._monitor_for(frame.size).process(frame)
        self._send(outcome.alarms, outcome.gap)
        ended = time.monotonic()

        sees_running_belt = outcome.condition == OK and outcome.observation.travel.is_running
        before = self.snapshot
        self.snapshot = replace(
            before,
            heard=ended,
            last_frame=LastFrame(frame.picture, frame.source_seconds, outcome.belt, outcome.found),
            frames=before.frames + 1,
            alarms=before.alarms + sum(not alarm.escalates for alarm in outcome.alarms),
            actions=before.actions + Counter(alarm.action for alarm in outcome.alarms),
            direction=None if outcome.misfit else outcome.observation.view.belt.direction,
            running_seconds=before.running_seconds
            + (self._step(frame) if sees_running_belt else 0),
            timings=(*before.timings, Timing(ended, 1000 * (ended - started)))[-_TIMINGS_KEPT:],
        )
        if condition := outcome.condition:
            self._findings.put(
                FoundState(self.name, condition.state, frame.source_seconds, condition.reason)
            )
        if self._view and self._recordings:
            self._view.save_when_due()
            self._recordings.add(frame, sees_running_belt)
            recent, kept = self._recordings.recent, self._recordings.kept
            self.snapshot = replace(self.snapshot, recent=recent, kept=kept)
        if self._follower:
            self._follower(outcome.observation)

    def _step(self, frame: Frame) -> float:
        if self._last_seconds is None:
            return 0
        return min(_LONGEST_STEP_SECONDS, frame.seconds - self._last_seconds)

    def _monitor_for(self, size: Size) -> Monitor:
        """What was learned of one polygon says nothing of another."""
        settings, belt = self.setup.settings, self.snapshot.belt
        if self._monitor and self._monitor.belt == belt:
            return self._monitor
        if settings.is_live:
            self._view = ViewFolder(self.setup.site_folder, self.name, belt, size)
            self._recordings = Recordings(self._view.path / "frames")
        self._alarmer.ruler = self.setup.ruler
        self._monitor = Monitor(
            belt,
            self._alarmer,
            self._view.memory if self._view else None,
            settings.frozen_seconds,
            self.snapshot.model.detector.background,
        )
        return self._monitor

    def _finish(self, end: End) -> None:
        try:
            if self._monitor:
                self._send(*self._monitor.finish())
            if end.failure:
                self._send_failure(end.failure)
        finally:
            self.ended.set()

    def _send_failure(self, failure: str) -> None:
        before = self.snapshot
        self.snapshot = replace(before, failures=before.failures + 1, failure=failure)
        self._findings.put(FoundState(self.name, "offline", before.source_seconds, failure))

    def _send(self, alarms: list[Alarm], gap: Gap | None) -> None:
        for alarm in alarms:
            self._send_alarm(alarm)
        if gap:
            event = UncheckedEvent(
                camera=self.name,
                start=timestamp(gap.start),
                end=timestamp(gap.end),
                seconds=round(gap.seconds, 2),
            )
            self._findings.put(event)

    def _send_alarm(self, alarm: Alarm) -> None:
        model = self.snapshot.model
        event = AlarmEvent(
            time=timestamp(alarm.frame.arrived),
            camera=self.name,
            action="log" if model.disarmed else alarm.action,
            track=alarm.track,
            source_seconds=round(alarm.frame.source_seconds, 3),
            frame_size=alarm.frame.size,
            escalates=alarm.escalates,
            armed=not model.disarmed,
            model=model.id,
            others=[Box(**other) for other in alarm.others],
            **alarm.box,
        )
        self._findings.put(FoundAlarm(event, alarm.frame.picture))
