"""The frames that a camera keeps: the last half minute, and a sample of its running belt."""

import contextlib
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from beltwatch.inference.images import to_jpeg
from beltwatch.monitoring.observer import Observation
from beltwatch.vision.geometry import Size, size_of
from beltwatch.vision.video import Frame

_RECENT_EVERY, _RECENT_COUNT = 0.3, 100
_RECENT_SIDE, _QUALITY = 960, 88  # a frame of twice that length is halved
_KEPT_COUNT, _KEPT_EVERY = 40, 600  # seconds, once there are that many


@dataclass(frozen=True)
class Recent:
    arrived: float
    jpeg: bytes
    size: Size  # as the camera gave it


class Recordings:
    """`folder` holds the sample, which the next model is commissioned from."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.recent = folder, deque[Recent](maxlen=_RECENT_COUNT)
        self.held: list[Recent] = []  # for an operator who is looking back through them
        self._last_seconds, self._last_kept = -_RECENT_EVERY, time.monotonic()
        self.kept = sorted(folder.glob("*.jpg"))

    def add(self, glance: Observation) -> None:
        frame = glance.frame
        if frame.seconds - self._last_seconds < _RECENT_EVERY:
            return
        self._last_seconds = frame.seconds
        size = size_of(frame.picture)
        jpeg = to_jpeg(frame.halved(max(size) // _RECENT_SIDE), _QUALITY)
        self.recent.append(Recent(frame.arrived, jpeg, size))
        is_due = len(self.kept) < _KEPT_COUNT or time.monotonic() - self._last_kept > _KEPT_EVERY
        if is_due and glance.state == "ok" and glance.is_running:
            self._last_kept = time.monotonic()
            with contextlib.suppress(OSError):  # a full disk
                self._keep(frame)

    def _keep(self, frame: Frame) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / ".partial"
        partial.write_bytes(to_jpeg(frame.picture, _QUALITY))
        self.kept.append(partial.replace(self.folder / f"{frame.arrived * 1000:.0f}.jpg"))
        if len(self.kept) > _KEPT_COUNT:
            self.kept.pop(0).unlink(missing_ok=True)
