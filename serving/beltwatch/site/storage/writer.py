"""The one thread that changes events.db. Changes wait in memory for as long as it cannot."""

import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from beltwatch.common.writing import write_whole
from beltwatch.site.storage.database import empty_database, opened, set_aside_and_salvage
from beltwatch.site.storage.faults import SLOW_SECONDS, TOO_SLOW, DamagedError, cause_of

Statement = tuple[str, Sequence[Any]]
MOST_WAITING = 100_000  # changes, which take about 100 MB
_CHANGES_AT_ONCE = 1000
_RETRY_SECONDS = 0.5
_BEING_REPLACED = "events.db is damaged, and is being replaced."
_log = logging.getLogger(__name__)


class Writer(threading.Thread):
    def __init__(self, path: Path) -> None:
        super().__init__(name="journal", daemon=True)
        self.repairs = 0
        self._path = path
        self._changed = threading.Condition()
        self._waiting = deque[Sequence[Statement]]()
        self._written = 0
        self._progressed = 0.0  # when it last wrote, or was given work after having none
        self._cause = ""
        self._is_damaged = False
        self._next_file: bytes | None = None  # kept until there is room for it

    @property
    def fault(self) -> str:
        is_slow = self._waiting and time.monotonic() - self._progressed > SLOW_SECONDS
        cause = self._cause or (TOO_SLOW if is_slow else "")
        if not cause:
            return ""
        if self._is_damaged and cause != _BEING_REPLACED:
            return f"events.db is damaged and cannot be replaced, so events wait in memory: {cause}"
        if len(self._waiting) >= MOST_WAITING:
            return f"Events are sent but not stored, and no more can wait in memory: {cause}"
        return f"Events are sent, but wait in memory to be stored: {cause}"

    def write(self, *change: Statement) -> None:
        """Returns at once. The statements are stored together, after all earlier ones."""
        with self._changed:
            if not self._waiting:
                self._progressed = time.monotonic()
            if len(self._waiting) < MOST_WAITING:
                self._waiting.append(change)
            self._changed.notify_all()

    def settle(self, seconds: float) -> bool:
        """Whether all changes so far are stored within that time. It does not wait out a fault."""
        with self._changed:
            wanted = self._written + len(self._waiting)
            self._changed.wait_for(lambda: self._written >= wanted or self.fault, seconds)
            return self._written >= wanted

    def note_damage(self, repairs: int) -> None:
        """`repairs` is the count from before the reading, which may have been of an older file."""
        with self._changed:
            if repairs == self.repairs:
                self._is_damaged = True
                self.write()

    def prepare_file(self) -> None:
        if self._is_damaged and self._path.exists():
            self._cause = _BEING_REPLACED
            self._next_file = set_aside_and_salvage(self._path)
        if not self._path.exists():
            write_whole(self._path, self._next_file or empty_database())
            with self._changed:
                self._next_file = None
                self._is_damaged = False
                self._cause = ""
                self.repairs += 1

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                changes = list(islice(self._waiting, _CHANGES_AT_ONCE))
            try:
                self._store(changes)
            except Exception as error:  # whatever it is, it may pass
                self._note_failure(error)
                time.sleep(_RETRY_SECONDS)
            else:
                self._note_stored(len(changes))

    def _store(self, changes: list[Sequence[Statement]]) -> None:
        self.prepare_file()
        with opened(self._path) as db:
            db.execute("PRAGMA journal_mode = TRUNCATE")
            with db:
                for change in changes:
                    for statement in change:
                        db.execute(*statement)

    def _note_stored(self, count: int) -> None:
        with self._changed:
            for _ in range(count):
                self._waiting.popleft()
            self._written += count
            self._progressed = time.monotonic()
            self._cause = ""
            self._changed.notify_all()

    def _note_failure(self, error: Exception) -> None:
        with self._changed:
            if isinstance(error, DamagedError):
                self._is_damaged = True
                self._cause = _BEING_REPLACED
            else:
                self._cause = cause_of(error)
            self._changed.notify_all()
        _log.error("%s", self.fault, exc_info=error)
