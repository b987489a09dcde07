"""What goes wrong with a site's files, in words, and what is done with a damaged one."""

import errno
import logging
import sqlite3
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from beltwatch.common.errors import UserError
from beltwatch.common.files import parse_json, validate

T = TypeVar("T")
SLOW_SECONDS = 5  # no disk in order takes this long over one write
TOO_SLOW = "the disk is too slow. Check it."
_ASIDE = ".damaged-"
_PROBE_BYTES = 2**20  # room for an alarm's pictures
_FULL = "the disk is full. Make room."
_READ_ONLY = "the disk is read-only. Check it, and mount it again."
_FORBIDDEN = "beltwatch may not write there. Check the owner and the permissions."
_SYSTEM_CAUSES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EROFS: _READ_ONLY,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
}
_SQLITE_CAUSES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_BUSY: "another program has locked events.db. Close that program.",
    sqlite3.SQLITE_READONLY: "events.db is read-only. Check the disk and the permissions.",
    sqlite3.SQLITE_CANTOPEN: "events.db cannot be opened. Check the disk and the permissions.",
}
_log = logging.getLogger(__name__)


class DamagedError(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. `beltwatch watch` sets it aside and goes on.")


@dataclass
class _Versioned:
    format_version: int


def sqlite_code(error: Exception) -> int:
    """Without the extended part, which only tells the cases of one code apart."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def cause_of(error: Exception) -> str:
    """Ends a sentence after its colon, and gives the remedy."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        return _SYSTEM_CAUSES.get(error.errno or 0, f"{error.strerror}. Check the disk.")
    return _SQLITE_CAUSES.get(sqlite_code(error), f"{error}. Check the disk.")


def check_writable(folder: Path) -> None:
    """Raises what a write would."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(_PROBE_BYTES))


def set_aside(path: Path, site_folder: Path | None = None) -> Path:
    """Moves it to the top of the site's folder, by default its own. That needs no room."""
    folder = site_folder or path.parent
    name = ".".join(path.relative_to(folder).parts)
    aside = path.rename(folder / f"{name}{_ASIDE}{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    _log.error("%s was damaged, and is set aside as %s.", path, aside.name)
    return aside


def entries_of(folder: Path, pattern: str = "*") -> list[Path]:
    """Sorted. A folder that cannot be read has none."""
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []


def set_aside_in(site_folder: Path) -> list[Path]:
    return entries_of(site_folder, f"*{_ASIDE}*Z")


def about_set_aside(aside: Path) -> str:
    name = aside.name.rpartition(_ASIDE)[0]
    losses = {
        "events.db": "The history may lack events.",
        "stops.json.gz": "The stops that it held could not be read.",
        "choices.json": "Cameras run the site file's models and belts: draw and roll out again.",
        "surroundings.npz": "The camera learns its view anew: check that it was not moved.",
    }
    loss = "".join(f" {text}" for ending, text in losses.items() if name.endswith(ending))
    return (
        f"{name} was damaged, and is set aside as {aside.name}.{loss} "
        "Take that file out of the storage folder to end this notice."
    )


def parse_stored(kind: type[T], text: bytes, path: Path, version: int) -> T:
    """Tells damage, which a site gets over, from a newer format, which it must leave alone."""
    try:
        content = parse_json(text, path)
        found = validate(_Versioned, content, path).format_version
        if found == version:
            return validate(kind, content, path)
    except UserError:
        raise DamagedError(path) from None
    if found < version:
        raise DamagedError(path)
    raise UserError(f"{path}: written by a newer version. Upgrade beltwatch.")
