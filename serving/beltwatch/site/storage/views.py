"""What a camera learns is kept in a folder for its view: one polygon on one shape of frame."""

import hashlib
import logging
import shutil
import time
from functools import partial
from pathlib import Path

from beltwatch.common.writing import write_whole
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.memory import ViewMemory
from beltwatch.site.storage.errands import Errands
from beltwatch.site.storage.faults import DamagedError, cause_of, entries_of, set_aside
from beltwatch.vision.geometry import Size

VIEW_FILE = "surroundings.npz"
_log = logging.getLogger(__name__)
_SAVE_SECONDS = 600


def read_memory(path: Path) -> ViewMemory:
    content = path.read_bytes()
    try:
        return ViewMemory.from_bytes(content)
    except Exception as error:  # zipfile and numpy have many ways to fail on damage
        raise DamagedError(path) from error


class ViewFolder:
    """Opening one forgets the camera's other views."""

    def __init__(self, site_folder: Path, camera: str, belt: Belt | None, size: Size) -> None:
        own = site_folder / "cameras" / camera
        self.path = own / _name(belt, belt.size if belt and belt.size else size)
        self._file = self.path / VIEW_FILE
        self._site_folder = site_folder
        self._errands = Errands(f"{self._file} was not saved")
        self._is_unread = False  # the file that is there now, which must not be overwritten
        self._saved_at = time.monotonic()
        try:
            if (by_stream_size := own / _name(belt, size)).exists():  # as 0.2.0 named it
                by_stream_size.rename(self.path)
        except OSError as error:
            _log.warning("%s cannot be renamed: %s", by_stream_size, error.strerror)
        for other in set(entries_of(own)) - {self.path}:
            shutil.rmtree(other, ignore_errors=True)
        self.memory = self._load()
        self._saved_names = set(self.memory.learned())

    def save_when_due(self) -> None:
        names = set(self.memory.learned())
        if names <= self._saved_names and time.monotonic() - self._saved_at < _SAVE_SECONDS:
            return
        if self._errands.is_free:
            self._saved_names, self._saved_at = names, time.monotonic()
            self._errands.start(partial(self._save, self.memory.to_bytes()))

    def _save(self, content: bytes) -> None:
        if self._is_unread and self._file.exists():
            set_aside(self._file, self._site_folder)
        self._is_unread = False
        write_whole(self._file, content)

    def forget(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _load(self) -> ViewMemory:
        try:
            try:
                return read_memory(self._file)
            except DamagedError:
                set_aside(self._file, self._site_folder)
        except FileNotFoundError:
            pass
        except OSError as error:
            self._is_unread = True
            _log.warning("%s is damaged or unreadable: %s", self._file, cause_of(error))
        return ViewMemory()


def _name(belt: Belt | None, size: Size) -> str:
    return hashlib.sha256(repr((belt, size)).encode()).hexdigest()[:12]
