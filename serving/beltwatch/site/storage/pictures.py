"""Each alarm's pictures, which are made and saved while the alarm is already under way."""

import contextlib
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from beltwatch.common.writing import write_whole
from beltwatch.inference.images import read_image, shrunk, to_jpeg
from beltwatch.site.events import Corners
from beltwatch.site.storage.faults import SLOW_SECONDS, TOO_SLOW, cause_of, check_writable
from beltwatch.vision.draw import draw_boxes

MOST_WAITING_BYTES = 2**28  # of frames; an alarm beyond that gets no picture
_log = logging.getLogger(__name__)
_SHOWN_SIDE = 640
_FRAME_QUALITY = 92
_PRUNED_AT_ONCE = 200


def address_of(event_id: str) -> str:
    """Under both the site's folder and its URL."""
    return f"pictures/{event_id}.jpg"


def _with_box(frame: np.ndarray, xyxy: Corners, label: str) -> bytes:
    small = shrunk(frame, _SHOWN_SIDE)
    box = np.array([xyxy]) * small.shape[1] / frame.shape[1]
    return to_jpeg(draw_boxes(small, None, box, [label]))


class Pictures:
    """ID.jpg shows the object to people. ID.frame.jpg is the frame as it came, for models."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "pictures"
        self._cause = ""
        self._worker = ThreadPoolExecutor(1, "pictures")
        self._lock = threading.Lock()
        self._waiting: dict[str, Future[str | None]] = {}
        self._waiting_bytes = 0

    @property
    def fault(self) -> str:
        return self._cause and f"Alarms go without their pictures: {self._cause}"

    def shown(self, event_id: str) -> Path:
        """Waits for one that is about to be saved."""
        self._wait_for(event_id)
        return self._paths(event_id)[0]

    def frame(self, event_id: str) -> Path:
        self._wait_for(event_id)
        return self._paths(event_id)[1]

    def save_soon(
        self, event_id: str, frame: np.ndarray, xyxy: Corners, label: str
    ) -> Future[str | None]:
        def save() -> str | None:
            try:
                return self.draw_and_save(event_id, frame, xyxy, label)
            finally:
                with self._lock:
                    del self._waiting[event_id]
                    self._waiting_bytes -= frame.nbytes

        with self._lock:
            if self._waiting_bytes < MOST_WAITING_BYTES:
                self._waiting_bytes += frame.nbytes
                self._waiting[event_id] = self._worker.submit(save)
                return self._waiting[event_id]
        self._cause = TOO_SLOW
        unsaved = Future[str | None]()
        unsaved.set_result(None)
        return unsaved

    def draw_and_save(
        self, event_id: str, frame: np.ndarray, xyxy: Corners, label: str
    ) -> str | None:
        try:
            shown = _with_box(frame, xyxy, label)
            whole = to_jpeg(frame, _FRAME_QUALITY)
        except Exception:  # an alarm without a picture is still an alarm
            _log.exception("A picture could not be made.")
            return None
        return self.save(event_id, shown, whole)

    def redraw(self, event_id: str, xyxy: Corners, label: str) -> None:
        """The frame keeps its bytes, by which a workspace knows it."""
        if (frame := self.frame(event_id)).exists():
            write_whole(self.shown(event_id), _with_box(read_image(frame), xyxy, label))

    def save(self, event_id: str, shown: bytes, frame: bytes) -> str | None:
        """Returns the picture's address, or None if it could not be saved."""
        try:
            self.folder.mkdir(exist_ok=True)
            for path, content in zip(self._paths(event_id), (shown, frame), strict=True):
                path.write_bytes(content)
        except OSError as error:
            self._cause = cause_of(error)
            _log.exception("%s", self.fault)
            self.remove(event_id)
            return None
        self._cause = ""
        return address_of(event_id)

    def try_again(self) -> None:
        """A fault must not outlast its cause until the next alarm comes."""
        if self._cause and not self._waiting:
            with contextlib.suppress(OSError):
                check_writable(self.folder)
                self._cause = ""

    def keep_within(self, max_bytes: float, spared_among: Callable[[list[str]], set[str]]) -> None:
        """The oldest go first."""
        sizes = Counter[str]()
        for _, size, event_id in sorted(self._files()):
            sizes[event_id] += size
        excess = sizes.total() - max_bytes
        oldest_first = list(sizes)
        for start in range(0, len(oldest_first), _PRUNED_AT_ONCE):
            if excess <= 0:
                return
            some = oldest_first[start : start + _PRUNED_AT_ONCE]
            spared = spared_among(some)
            for event_id in some:
                if excess > 0 and event_id not in spared:
                    self.remove(event_id)
                    excess -= sizes[event_id]

    def remove(self, event_id: str) -> None:
        for path in self._paths(event_id):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                _log.exception("A picture was not removed from %s: %s", self.folder, error.strerror)

    def _files(self) -> list[tuple[float, int, str]]:
        """When each was written, its size, and its event's id."""
        files = []
        for entry in os.scandir(self.folder):
            with contextlib.suppress(FileNotFoundError):  # removed meanwhile
                stat = entry.stat()
                files.append((stat.st_mtime, stat.st_size, entry.name.partition(".")[0]))
        return files

    def _paths(self, event_id: str) -> tuple[Path, Path]:
        return self.folder / f"{event_id}.jpg", self.folder / f"{event_id}.frame.jpg"

    def _wait_for(self, event_id: str) -> None:
        if saving := self._waiting.get(event_id):
            wait([saving], SLOW_SECONDS)
