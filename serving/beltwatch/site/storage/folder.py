"""Opens a site's folder, for one process at a time, and keeps it within its budget."""

import fcntl
import logging
import sqlite3
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.site.storage.journal import Journal
from beltwatch.site.storage.overrides import Overrides
from beltwatch.site.storage.pictures import Pictures

_log = logging.getLogger(__name__)


class SiteFolder:
    def __init__(self, path: Path, max_mb: float) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._claim = (path / "lock").open("a")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{path}: another `beltwatch watch` is using it.") from None
        self.overrides = Overrides(path)
        self.journal = Journal(path / "events.db")
        self.pictures = Pictures(path)
        self._max_bytes = max_mb * 1e6

    @property
    def faults(self) -> list[str]:
        faults = []
        if self.journal.is_behind:
            faults.append("Events cannot be stored, and wait in memory.")
        if self.pictures.has_failed:
            faults.append("Pictures cannot be saved.")
        return faults

    def tidy(self, outputs: list[str]) -> None:
        try:
            self.pictures.keep_within(self._max_bytes, self.journal, outputs)
        except (OSError, sqlite3.OperationalError):
            _log.exception("Old events and pictures were not removed. That is tried again.")
