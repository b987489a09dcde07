"""The file events.db: its format, and finding and repairing damage to it.

It is not in WAL mode, which cannot even be read on a full disk. So a reader holds up the writer,
and no statement may go through more than a slice of the events.
"""

import contextlib
import sqlite3
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from beltwatch.common.errors import UserError
from beltwatch.site.events import parse_event
from beltwatch.site.storage.faults import DamagedError, set_aside, sqlite_code

DATABASE_FILE = "events.db"
FORMAT_VERSION = 1
SLICE_ROWS = 10_000
_LOCK_WAIT_SECONDS = 3
_NEWEST_SALVAGED = 10_000
_HIGHEST_ROW = 2**40
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
CREATE TABLE events (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, time TEXT NOT NULL, type TEXT NOT NULL,
    camera TEXT, body TEXT NOT NULL, holding INTEGER NOT NULL, mark TEXT
);
CREATE TABLE outbox (output TEXT, id TEXT, PRIMARY KEY (id, output));
CREATE INDEX by_type ON events (type, number);
CREATE INDEX held ON events (camera) WHERE holding;
PRAGMA user_version = {FORMAT_VERSION};
"""
# Each index is walked by its key, from a value below all others.
_INDEXES: list[tuple[str, str, tuple[Any, ...]]] = [
    ("events", "id", ("",)),
    ("events", "type, number", ("", 0)),
    ("outbox", "rowid", (0,)),
    ("outbox", "id, output", ("", "")),
]


@contextlib.contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Opened for each use, so that a file that was replaced or repaired meanwhile is noticed."""
    try:
        with _connect(path, "mode=rw") as db:
            [version] = db.execute("PRAGMA user_version").fetchone()
            tables = {name for [name] in db.execute("SELECT name FROM sqlite_master")}
            if version > FORMAT_VERSION:
                raise UserError(f"{path}: written by a newer version. Upgrade beltwatch.")
            if not tables >= {"events", "outbox"}:  # to SQLite, an empty file is a fine database
                raise DamagedError(path)
            yield db
    except sqlite3.Error as error:
        if sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedError(path) from error
        raise


def check_whole(path: Path) -> None:
    """Reads all of it. SQLite's own check would lock the file for as long as that takes."""
    with opened(path) as db:
        events = f"SELECT number, body FROM events WHERE number > ? ORDER BY 1 LIMIT {SLICE_ROWS}"
        summary = f"SELECT max(number), min(json_valid(body)) FROM ({events})"
        last = 0
        while last is not None:
            last, are_valid = db.execute(summary, [last]).fetchone()
            if are_valid == 0:
                raise DamagedError(path)
        for table, key, lowest in _INDEXES:
            marks = ", ".join("?" * len(lowest))
            after = f"SELECT {key} FROM {table} WHERE ({key}) > ({marks}) ORDER BY {key}"
            place = lowest
            while place:
                place = db.execute(f"{after} LIMIT 1 OFFSET {SLICE_ROWS}", place).fetchone()


def empty_database() -> bytes:
    return _database_of([], [])


def set_aside_and_salvage(path: Path) -> bytes:
    """Returns a database of what can be read of the newest, marked, held and unsent events."""
    aside = set_aside(path)
    with contextlib.suppress(FileNotFoundError):  # SQLite would play it back into the new file
        rollback = Path(f"{path}-journal")
        if rollback.stat().st_size:
            rollback.rename(f"{aside}-journal")
    try:
        with _connect(aside, "immutable=1") as db:
            db.execute("PRAGMA writable_schema = ON")  # or SQLite reads nothing of a cut file
            outbox = list(_readable_rows(db, "outbox", "output, id"))
            unsent = {event_id for _, event_id in outbox}
            spared: list[tuple] = []
            newest = deque[tuple](maxlen=_NEWEST_SALVAGED)
            for row in _readable_rows(db, "events", "*"):
                _, event_id, *_, holding, mark = row
                (spared if holding or mark or event_id in unsent else newest).append(row)
    except sqlite3.Error:
        return empty_database()
    return _database_of([row for row in [*spared, *newest] if _is_event(row)], outbox)


def _connect(path: Path, options: str) -> contextlib.closing[sqlite3.Connection]:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?{options}", _LOCK_WAIT_SECONDS, uri=True)
    db.text_factory = lambda text: text.decode(errors="replace")
    return contextlib.closing(db)


def _readable_rows(db: sqlite3.Connection, table: str, columns: str) -> Iterator[tuple]:
    """Steps over damage in growing strides, which overshoot its end by a twentieth at most."""
    query = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    last = 0
    count = 1
    skipped = 0
    while last < _HIGHEST_ROW:
        try:
            rows = db.execute(query, [last, count]).fetchall()
        except sqlite3.Error:
            if count == 1:
                stride = 1 + skipped // 20
                last += stride
                skipped += stride
            count = 1
            continue
        if not rows:
            return
        yield from (row[1:] for row in rows)
        last = max(last + 1, rows[-1][0])
        count = min(2 * count, SLICE_ROWS)
        skipped = 0


def _is_event(row: tuple) -> bool:
    *_, body, _, _ = row
    try:
        parse_event(body)
    except ValidationError:
        return False
    return True


def _database_of(events: list[tuple], outbox: list[tuple]) -> bytes:
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        with db:
            db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", events)
            db.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?)", outbox)
            db.execute("DELETE FROM outbox WHERE id NOT IN (SELECT id FROM events)")
        return db.serialize()
