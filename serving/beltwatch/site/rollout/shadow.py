"""A second model on a camera's frames. It raises nothing, and the camera never waits for it."""

import logging
import os
import threading
import time
from collections import Counter, deque

import numpy as np

from beltwatch.common.newest import Newest
from beltwatch.monitoring.observer import Observation
from beltwatch.monitoring.rules import Action
from beltwatch.site.camera import Camera
from beltwatch.site.models import Model
from beltwatch.site.settings import Bounds

_log = logging.getLogger(__name__)
_FEWEST_TIMINGS = 20
_STALLED_SECONDS = 10
_GRAVE: dict[str, list[Action]] = {"stops": ["stop"], "stops or warnings": ["stop", "warn"]}


def give_way() -> None:
    """Lowers this thread's priority below the cameras'. On Linux a thread has its own."""
    try:
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 5)
    except OSError as error:
        _log.info("A rollout keeps its priority: %s", error)


class Shadow(threading.Thread):
    """Compares the new model with the old, whichever of the two is in the shadow."""

    def __init__(self, camera: Camera, model: Model, is_new: bool) -> None:
        super().__init__(name=f"shadow {camera.name}", daemon=True)
        self.camera = camera
        self._is_new = is_new
        self._alarmer = camera.alarmer_for(model)
        self._observations = Newest[Observation]()
        self._costs_ms = deque[float](maxlen=100)
        self._alarms = 0
        self._actions = Counter[Action]()
        self._failure = ""
        self._began = time.monotonic()
        camera.share_frames(self._observations.put)
        self._at_start = camera.snapshot
        self._progress = (self.minutes, self._began)  # the last, and when it was noticed
        self.start()

    @property
    def minutes(self) -> float:
        """For which the camera was healthy and its belt ran: only those prove anything."""
        return (self.camera.snapshot.running_seconds - self._at_start.running_seconds) / 60

    def is_stalled(self) -> bool:
        """Its minutes have not grown for a while."""
        if (minutes := self.minutes) > self._progress[0]:
            self._progress = (minutes, time.monotonic())
        return time.monotonic() - self._progress[1] > _STALLED_SECONDS

    def run(self) -> None:
        give_way()
        try:
            for observation in self._observations:
                start = time.thread_time()  # not the clock, which includes giving way
                alarms = self._alarmer.see(observation)
                self._alarms += sum(not alarm.escalates for alarm in alarms)
                self._actions = self._actions + Counter(alarm.action for alarm in alarms)
                self._costs_ms.append(1000 * (time.thread_time() - start))
        except Exception as error:  # a new model may fail in any way
            _log.exception("The model in camera %s's shadow failed.", self.camera.name)
            self._failure = repr(error)

    def close(self) -> None:
        self.camera.share_frames(None)
        self._observations.close()

    def fault(self, bounds: Bounds) -> str | None:
        now = self.camera.snapshot
        if self._failure:
            return f"it failed with {self._failure}"
        if now.failures > self._at_start.failures:
            return f"it failed with {now.failure}"

        live_alarms = now.alarms - self._at_start.alarms
        live_actions = now.actions - self._at_start.actions
        if self._is_new:
            new, old = self._alarms, live_alarms
            new_actions, old_actions = self._actions, live_actions
            costs_ms = list(self._costs_ms)
        else:
            new, old = live_alarms, self._alarms
            new_actions, old_actions = live_actions, self._actions
            costs_ms = [timing.ms for timing in now.timings if timing.ended > self._began]
        if max(new, old) > bounds.most_beside(min(new, old)):
            return f"the new model raised {new} alarms where the old one raised {old}"
        for name, actions in _GRAVE.items():
            new = sum(new_actions[action] for action in actions)
            old = sum(old_actions[action] for action in actions)
            if old > bounds.most_beside(new):
                return f"the new model raised {new} {name} where the old one raised {old}"
        if len(costs_ms) >= _FEWEST_TIMINGS:
            slow_ms = np.percentile(costs_ms, 90)
            if slow_ms > bounds.max_latency_ms:
                return f"a frame takes {slow_ms:.0f} ms, above rollout.max_latency_ms"
        return None
