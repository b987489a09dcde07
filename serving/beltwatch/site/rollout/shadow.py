"""A second model on a camera's frames. It raises nothing, and the camera never waits for it."""

import contextlib
import os
import threading
import time
from collections import deque

import numpy as np

from beltwatch.common.newest import Newest
from beltwatch.monitoring.observer import Observation
from beltwatch.site.camera import Camera
from beltwatch.site.models import Model
from beltwatch.site.settings import Bounds

_FEWEST_TIMINGS = 20


def give_way() -> None:
    """Lowers this thread's priority below the cameras'. On Linux a thread has its own."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 5)


class Shadow(threading.Thread):
    """Compares the new model with the old, whichever of the two is in the shadow."""

    def __init__(self, camera: Camera, model: Model, is_new: bool) -> None:
        super().__init__(daemon=True)
        self.camera, self.is_new, self._lookout = camera, is_new, camera.lookout_for(model)
        self._glances, self._costs = Newest[Observation](), deque[float](maxlen=100)
        self._alarms, self._failure, self._began = 0, "", time.monotonic()
        self._camera_alarms, self._camera_seconds = camera.alarms, camera.running_seconds
        camera.failure, camera.on_glance = "", self._glances.put
        self.start()

    @property
    def minutes(self) -> float:
        """For which the camera was healthy and its belt ran: only those prove anything."""
        return (self.camera.running_seconds - self._camera_seconds) / 60

    def run(self) -> None:
        give_way()
        try:
            for glance in self._glances:
                start = time.thread_time()  # not the clock, which includes giving way
                self._alarms += sum(not alarm.escalates for alarm in self._lookout.see(glance))
                self._costs.append(1000 * (time.thread_time() - start))
        except Exception as error:  # a new model may fail in any way
            self._failure = repr(error)

    def close(self) -> None:
        self.camera.on_glance = None
        self._glances.close()

    def fault(self, bounds: Bounds) -> str | None:
        live = self.camera.alarms - self._camera_alarms
        new, old = (self._alarms, live) if self.is_new else (live, self._alarms)
        own = [ms for when, ms in list(self.camera.timings) if when > self._began]
        costs = list(self._costs) if self.is_new else own
        if failure := self._failure or self.camera.failure:
            return f"it failed with {failure}"
        if max(new, old) > bounds.alarm_ratio * min(new, old) + bounds.alarm_slack:
            return f"the new model raised {new} alarms where the old one raised {old}"
        if (
            len(costs) >= _FEWEST_TIMINGS
            and (ms := np.percentile(costs, 90)) > bounds.max_latency_ms
        ):
            return f"a frame takes {ms:.0f} ms, above rollout.max_latency_ms"
        return None
