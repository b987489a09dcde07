"""What a camera learns is kept in a folder for its view: one polygon on one shape of frame."""

import hashlib
import logging
import shutil
import time
from pathlib import Path

from beltwatch.common.writing import write_whole
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.memory import ViewMemory
from beltwatch.vision.geometry import Size

_log = logging.getLogger(__name__)
_SAVE_SECONDS = 600


class ViewFolder:
    """Opening one forgets the camera's other views."""

    def __init__(self, site_folder: Path, camera: str, belt: Belt | None, size: Size) -> None:
        own = site_folder / "cameras" / camera
        self.path = own / _name(belt, belt.size if belt and belt.size else size)
        self._file = self.path / "surroundings.npz"
        self._saved_at = time.monotonic()
        try:
            if (by_stream_size := own / _name(belt, size)).exists():  # as 0.2.0 named it
                by_stream_size.rename(self.path)
        except OSError as error:
            _log.warning("%s cannot be renamed: %s", by_stream_size, error.strerror)
        for other in set(own.glob("*")) - {self.path}:
            shutil.rmtree(other, ignore_errors=True)
        self.memory = self._load()
        self._saved_names = set(self.memory.learned())

    def save_when_due(self) -> None:
        names = set(self.memory.learned())
        if names <= self._saved_names and time.monotonic() - self._saved_at < _SAVE_SECONDS:
            return
        self._saved_names, self._saved_at = names, time.monotonic()
        try:
            write_whole(self._file, self.memory.to_bytes(), sync=False)
        except OSError as error:  # it is learned again after a restart
            _log.warning("%s was not saved: %s", self._file, error.strerror)

    def forget(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _load(self) -> ViewMemory:
        try:
            return ViewMemory.from_bytes(self._file.read_bytes())
        except FileNotFoundError:
            return ViewMemory()
        except (OSError, ValueError) as error:
            _log.warning("%s cannot be read, so it is learned again: %s", self._file, error)
            return ViewMemory()


def _name(belt: Belt | None, size: Size) -> str:
    return hashlib.sha256(repr((belt, size)).encode()).hexdigest()[:12]
