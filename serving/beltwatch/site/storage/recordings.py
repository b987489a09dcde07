"""The frames that a camera keeps: the last half minute, and a sample of its running belt."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID, uuid4

from beltwatch.common.writing import write_whole
from beltwatch.inference.images import to_jpeg
from beltwatch.site.storage.errands import Errands
from beltwatch.site.storage.faults import entries_of
from beltwatch.vision.geometry import Size, size_of
from beltwatch.vision.video import Frame

_QUALITY = 88
_RECENT_COUNT = 100
_RECENT_EVERY_SECONDS = 0.3
_RECENT_SIDE = 960  # a frame of twice that length is halved
_KEPT_COUNT = 40
_KEPT_EVERY_SECONDS = 600  # once there are that many
_MOST_HOLDS = 12  # reports open at once, on all consoles together


@dataclass(frozen=True)
class Recent:
    arrived: float
    jpeg: bytes
    size: Size  # as the camera gave it


@dataclass(frozen=True)
class Hold:
    """One operator's copy of a camera's recent frames, which does not run out while they look."""

    camera: str
    frames: tuple[Recent, ...]
    saved: set[str] = field(default_factory=set)  # the ids of the misses reported from it


class Holds:
    """A closed browser lets go of nothing, so the hold that lay unused longest gives way."""

    def __init__(self) -> None:
        self._holds = OrderedDict[UUID, Hold]()
        self._lock = threading.Lock()

    def add(self, hold: Hold) -> UUID:
        hold_id = uuid4()
        with self._lock:
            self._holds[hold_id] = hold
            if len(self._holds) > _MOST_HOLDS:
                self._holds.popitem(last=False)
        return hold_id

    def get(self, hold_id: UUID) -> Hold | None:
        with self._lock:
            if hold_id in self._holds:
                self._holds.move_to_end(hold_id)
            return self._holds.get(hold_id)

    def release(self, hold_id: UUID) -> None:
        with self._lock:
            self._holds.pop(hold_id, None)


class Recordings:
    """`folder` holds the sample, which the next model is commissioned from."""

    def __init__(self, folder: Path) -> None:
        self.recent: tuple[Recent, ...] = ()
        self.kept = tuple(entries_of(folder, "*.jpg"))
        self._folder = folder
        self._errands = Errands(f"A frame was not kept in {folder}")
        self._last_seconds = -_RECENT_EVERY_SECONDS
        self._last_kept = time.monotonic()

    def add(self, frame: Frame, shows_running_belt: bool) -> None:
        if frame.seconds - self._last_seconds < _RECENT_EVERY_SECONDS:
            return
        self._last_seconds = frame.seconds
        size = size_of(frame.picture)
        jpeg = to_jpeg(frame.halved(max(size) // _RECENT_SIDE), _QUALITY)
        self.recent = (*self.recent, Recent(frame.arrived, jpeg, size))[-_RECENT_COUNT:]
        is_short = len(self.kept) < _KEPT_COUNT
        is_due = time.monotonic() - self._last_kept > _KEPT_EVERY_SECONDS
        if shows_running_belt and (is_short or is_due) and self._errands.is_free:
            self._last_kept = time.monotonic()
            self._errands.start(lambda: self._keep(frame))

    def _keep(self, frame: Frame) -> None:
        path = self._folder / f"{frame.arrived * 1000:.0f}.jpg"
        write_whole(path, to_jpeg(frame.picture, _QUALITY))
        self.kept = (*self.kept, path)
        if len(self.kept) > _KEPT_COUNT:
            oldest = self.kept[0]
            self.kept = self.kept[1:]
            oldest.unlink(missing_ok=True)
