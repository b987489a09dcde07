"""Fetches a camera's frames on a thread of its own, so that the camera never waits on a source."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from beltwatch.common.errors import UserError
from beltwatch.site.findings import FrameCounts
from beltwatch.site.settings import CameraSettings
from beltwatch.vision.live import LiveSource
from beltwatch.vision.video import Frame, VideoFile

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class End:
    """No more frames will come."""

    failure: str = ""


class Feed(threading.Thread):
    """One frame at a time, and only once it is asked for: a frame fetched ahead would go stale."""

    def __init__(
        self, camera: str, settings: CameraSettings, deliver: Callable[[Frame | End], None]
    ) -> None:
        super().__init__(name=f"feed {camera}", daemon=True)
        self._source = _source_of(settings)
        self._deliver = deliver
        self._asked = threading.Semaphore(0)
        self._is_closed = False
        self._taken = 0

    @property
    def fault(self) -> str:
        """Why the source cannot be reached, if it cannot."""
        return self._source.fault if isinstance(self._source, LiveSource) else ""

    def counts(self, worked_on: int) -> FrameCounts:
        source = self._source
        if isinstance(source, LiveSource):
            return FrameCounts(source.taken, worked_on, source.skipped, source.damaged)
        return FrameCounts(self._taken, worked_on, 0, source.damaged)

    def ask_for_next(self) -> None:
        self._asked.release()

    def close(self) -> None:
        self._is_closed = True
        if isinstance(self._source, LiveSource):
            self._source.close()

    def run(self) -> None:
        try:
            for frame in self._source:
                if self._is_closed:
                    break
                self._taken = frame.number + 1
                self._deliver(frame)
                self._asked.acquire()
        except UserError as error:
            self._deliver(End(str(error)))
        except Exception as error:  # its text may hold the source's address
            _log.exception("The %s failed.", self.name)
            self._deliver(End(f"reading its frames failed with {type(error).__name__}."))
        else:
            if isinstance(self._source, VideoFile) and self._source.note:
                _log.warning("%s: %s", self._source.path, self._source.note)
            self._deliver(End())


def _source_of(settings: CameraSettings) -> VideoFile | LiveSource:
    if settings.file:
        file = VideoFile(settings.file)  # refuses one that cannot be read
        if not settings.is_live:
            return file
    return settings.live_source()
