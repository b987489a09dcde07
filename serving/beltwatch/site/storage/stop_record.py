"""The held stops, in a small file of their own, so that they outlive whatever befalls events.db.

The file has room to spare and is overwritten in place, which a full disk allows. Gzip's checksum
tells when it was damaged, or a power cut tore it.
"""

import gzip
import logging
import os
import threading
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_core import to_json

from beltwatch.common.writing import write_whole
from beltwatch.site.events import Stop
from beltwatch.site.storage.faults import (
    SLOW_SECONDS,
    TOO_SLOW,
    DamagedError,
    cause_of,
    parse_stored,
    set_aside,
)

STOPS_FILE = "stops.json.gz"
FORMAT_VERSION = 1
_FILE_BYTES = 2**18  # a thousand stops
_GZIP = 16 + zlib.MAX_WBITS
_PATIENCE_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordedStops:
    held: list[Stop] = field(default_factory=list)
    released: list[str] = field(default_factory=list)  # ids that events.db may still call held
    format_version: int = FORMAT_VERSION


def read_stops(path: Path) -> RecordedStops:
    try:
        text = zlib.decompress(path.read_bytes(), _GZIP)  # which ignores what follows the end
    except zlib.error:
        raise DamagedError(path) from None
    return parse_stored(RecordedStops, text, path, FORMAT_VERSION)


class StopRecord:
    """`found` is what the last run left. `doubt` says why that run may have held other stops."""

    def __init__(self, folder: Path) -> None:
        self.found: RecordedStops | None = None
        self.doubt = ""
        self._path = folder / STOPS_FILE
        self._is_damaged = False
        self._changed = threading.Condition()
        self._unwritten: RecordedStops | None = None
        self._busy_since: float | None = None
        self._cause = ""
        try:
            self.found = read_stops(self._path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except DamagedError:
            self._is_damaged = True
            self.doubt = f"{STOPS_FILE} was damaged"
        except OSError:
            self.doubt = f"{STOPS_FILE} cannot be read"
        threading.Thread(target=self._keep_writing, name="stops", daemon=True).start()

    @property
    def fault(self) -> str:
        since = self._busy_since
        is_slow = since is not None and time.monotonic() - since > SLOW_SECONDS
        cause = self._cause or (TOO_SLOW if is_slow else "")
        return cause and f"Stops hold, but cannot be recorded for a restart: {cause}"

    def save_first(self, stops: RecordedStops) -> bool:
        """Whether it could. This one waits for the disk, however long that takes."""
        return self._try_writing(stops)

    def save(self, stops: RecordedStops) -> None:
        """Waits a moment for a working disk, so that a stop is written before it is signalled."""
        with self._changed:
            is_behind = self._unwritten is not None
            self._unwritten = stops
            self._changed.notify_all()
            if not is_behind:
                self._changed.wait_for(lambda: self._unwritten is None, _PATIENCE_SECONDS)

    def settle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._unwritten is None or self.fault, SLOW_SECONDS)

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                stops = self._changed.wait_for(lambda: self._unwritten)
            assert stops
            if not self._try_writing(stops):
                time.sleep(_RETRY_SECONDS)
                continue
            with self._changed:
                if self._unwritten is stops:
                    self._unwritten = None
                self._changed.notify_all()

    def _try_writing(self, stops: RecordedStops) -> bool:
        self._busy_since = time.monotonic()
        try:
            self._write(gzip.compress(to_json(stops), compresslevel=1))
        except OSError as error:
            self._cause = cause_of(error)
            _log.exception("%s", self.fault)
            return False
        finally:
            self._busy_since = None
        self._cause = ""
        return True

    def _write(self, content: bytes) -> None:
        if self._is_damaged and self._path.exists():
            set_aside(self._path)
        self._is_damaged = False
        if not self._path.exists():
            write_whole(self._path, content.ljust(_FILE_BYTES, b"\0"))
            return
        with self._path.open("r+b") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
