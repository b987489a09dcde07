"""Opens a site's folder whatever state it is in, looks after it, and says what is wrong with it."""

import contextlib
import fcntl
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.site.storage.database import DATABASE_FILE
from beltwatch.site.storage.faults import (
    about_set_aside,
    cause_of,
    check_writable,
    entries_of,
    set_aside_in,
)
from beltwatch.site.storage.journal import Journal, UnreadableError
from beltwatch.site.storage.overrides import Overrides
from beltwatch.site.storage.pictures import Pictures
from beltwatch.site.storage.stop_record import STOPS_FILE, StopRecord

_log = logging.getLogger(__name__)
_INSPECT_SECONDS = 2
_TIDY_SECONDS = 15
_LAST_TIDY_SECONDS = 5


class SiteFolder:
    """`loss` says why the journal may lack events that an earlier run stored."""

    def __init__(self, path: Path, max_mb: float) -> None:
        self.path = path
        self._max_bytes = max_mb * 1e6
        self._claim()
        self.pictures = Pictures(path)
        names = {entry.name for entry in entries_of(path)}
        self.stop_record = StopRecord(path)
        self.overrides = Overrides(path)
        self.journal = Journal(path / DATABASE_FILE)
        is_gone = self.pictures.folder.name in names and DATABASE_FILE not in names
        self.loss = f"{DATABASE_FILE} was missing" if is_gone else ""
        for name in (STOPS_FILE, DATABASE_FILE):
            if any(aside.name.startswith(name) for aside in set_aside_in(path)):
                self.loss = f"{name} was damaged"
        self._found: list[str] = []
        self._inspect()

    @property
    def faults(self) -> list[str]:
        """Sentences. This does not touch the disk."""
        parts = (self.stop_record, self.journal, self.pictures, self.overrides)
        return [*self._found, *(fault for part in parts if (fault := part.fault))]

    def look_after(self, outputs: list[str], held: Callable[[], set[str]]) -> None:
        """From now on, in the background. `held` gives the ids of the stops that hold."""
        self.journal.forget_other_outputs(outputs)
        _repeat("inspection", _INSPECT_SECONDS, self._inspect)
        _repeat("tidying", _TIDY_SECONDS, lambda: self.tidy(held()))
        threading.Thread(target=self._look_for_damage, name="damage", daemon=True).start()

    def tidy(self, held: set[str], seconds: float = _TIDY_SECONDS) -> None:
        """Events may take half the budget. What is not pruned in time is left for the next call."""
        deadline = time.monotonic() + seconds
        try:
            for _ in self.journal.prune(self._max_bytes / 2):
                if time.monotonic() > deadline:
                    return
            room = self._max_bytes - self.journal.bytes_used
            self.pictures.keep_within(room, lambda ids: held | self.journal.marked_among(ids))
        except (OSError, UnreadableError):
            _log.exception("Old events and pictures were not removed. That is tried again.")

    def finish(self, held: set[str]) -> None:
        self.stop_record.settle()
        self.tidy(held, _LAST_TIDY_SECONDS)
        if not self.journal.settle():
            _log.error("The newest events were sent, but could not be stored.")

    def _claim(self) -> None:
        """For one process at a time. A folder that cannot be written needs no such guard."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / "lock").open("a")
        except OSError:
            return
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{self.path}: another `beltwatch watch` is using it.") from None

    def _inspect(self) -> None:
        found = []
        try:
            self.pictures.folder.mkdir(parents=True, exist_ok=True)
            check_writable(self.path)
            self.pictures.try_again()
        except OSError as error:
            found.append(f"The storage folder cannot be written: {cause_of(error)}")
            _log.error("%s", found[0])
        self._found = [*found, *map(about_set_aside, set_aside_in(self.path))]

    def _look_for_damage(self) -> None:
        with contextlib.suppress(UnreadableError):  # the journal reports it
            self.journal.look_for_damage()


def _repeat(name: str, seconds: float, job: Callable[[], None]) -> None:
    def loop() -> None:
        while True:
            try:
                job()
            except Exception:  # it may work the next time
                _log.exception("The storage folder's %s failed.", name)
            time.sleep(seconds)

    threading.Thread(target=loop, name=name, daemon=True).start()
