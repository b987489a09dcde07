"""What `beltwatch doctor` finds wrong with a site's folder. It changes nothing there."""

import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.inference.bundle import read_manifest
from beltwatch.site.storage.database import DATABASE_FILE, check_whole
from beltwatch.site.storage.faults import (
    about_set_aside,
    cause_of,
    check_writable,
    entries_of,
    set_aside_in,
)
from beltwatch.site.storage.overrides import OVERRIDES_FILE, read_overrides
from beltwatch.site.storage.stop_record import STOPS_FILE, read_stops
from beltwatch.site.storage.views import VIEW_FILE, read_memory


def check_folder(folder: Path) -> str:
    """The site may be running meanwhile."""
    if faults := list(_faults_in(folder)):
        raise UserError("\n".join(faults))
    return "its files are whole, and it can be written"


def _faults_in(folder: Path) -> Iterator[str]:
    try:
        check_writable(next(place for place in [folder, *folder.parents] if place.exists()))
    except OSError as error:
        yield f"{folder} cannot be written: {cause_of(error)}"
    readers: dict[str, Callable[[Path], object]] = {
        DATABASE_FILE: check_whole,
        STOPS_FILE: read_stops,
        OVERRIDES_FILE: _read_overrides_and_releases,
        f"cameras/*/*/{VIEW_FILE}": read_memory,
    }
    for pattern, read in readers.items():
        for path in entries_of(folder, pattern):
            try:
                read(path)
            except UserError as error:
                yield str(error)
            except (OSError, sqlite3.Error) as error:
                yield f"{path} cannot be read: {cause_of(error)}"
    yield from map(about_set_aside, set_aside_in(folder))


def _read_overrides_and_releases(path: Path) -> None:
    for camera in read_overrides(path).values():
        for release in camera.releases[-1:]:
            bundle = path.parent / "releases" / release
            try:
                read_manifest(bundle)
            except UserError:
                raise UserError(f"{bundle} is missing or damaged. Roll it out again.") from None
