"""Events, in SQLite. When the disk is full they wait in memory, and nothing raises."""

import contextlib
import json
import sqlite3
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from beltwatch.common.errors import UserError

FORMAT_VERSION = 1
Event = dict[str, Any]
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE events (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, time TEXT NOT NULL, type TEXT NOT NULL,
    camera TEXT, body TEXT NOT NULL, holding INTEGER NOT NULL, mark TEXT
);
CREATE TABLE outbox (output TEXT, id TEXT, PRIMARY KEY (id, output));
CREATE INDEX by_type ON events (type, number);
CREATE INDEX held ON events (camera) WHERE holding;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FILTERS = {
    "id": "id = ?",
    "type": "type = ?",
    "camera": "camera = ?",
    "label": "json_extract(body, '$.label') = ?",
    "action": "json_extract(body, '$.action') = ?",
    "mark": "coalesce(mark, 'none') = ?",
    "holding": "holding = ?",
    "since": "time >= ?",
    "until": "time < ?",
    "before": "number < ?",
    "output": "id IN (SELECT id FROM outbox WHERE output = ?)",
}
_RELEASE = "UPDATE events SET holding = 0 WHERE camera = ? AND holding"
_Statement = tuple[str, Sequence[Any]]


def timestamp(unix: float | None = None) -> str:
    moment = datetime.fromtimestamp(unix, UTC) if unix else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds")


def new_event(kind: str, camera: str | None, **fields: Any) -> Event:
    return {"type": kind, "id": str(uuid4()), "time": timestamp(), "camera": camera} | fields


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self._unsaved = deque[list[_Statement]]()
        try:
            # Not WAL, which cannot even be read on a full disk. A reader must not hold up an alarm.
            self._db = sqlite3.connect(path, timeout=0.05, check_same_thread=False)
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA journal_mode = TRUNCATE")
        except sqlite3.Error as error:
            raise UserError(
                f"{path}: {error}. Free some disk, or move a damaged file away."
            ) from None
        if version > FORMAT_VERSION:
            raise UserError(f"{path}: written by a newer release. Upgrade beltwatch.")

    @property
    def is_behind(self) -> bool:
        return bool(self._unsaved)

    def add(
        self, event: Event, outputs: Iterable[str], holding: bool = False, mark: str | None = None
    ) -> None:
        row = [*(event[key] for key in ("id", "time", "type", "camera")), json.dumps(event)]
        self._write(
            *[(_RELEASE, [event["camera"]])] * holding,  # only a camera's newest stop holds it
            ("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [*row, holding, mark]),
            *(("INSERT INTO outbox VALUES (?, ?)", [output, event["id"]]) for output in outputs),
        )

    def delivered(self, output: str, event_id: str) -> None:
        self._write(("DELETE FROM outbox WHERE output = ? AND id = ?", [output, event_id]))

    def release(self, camera: str) -> None:
        self._write((_RELEASE, [camera]))

    def mark(self, event_id: str, mark: str | None) -> None:
        self._write(("UPDATE events SET mark = ? WHERE id = ?", [mark, event_id]))

    def forget_oldest(self, count: int, outputs: list[str]) -> None:
        """Never one that is marked, holds a stop, or has yet to reach one of these outputs."""
        oldest = """SELECT number FROM events WHERE mark IS NULL AND NOT holding
            AND id NOT IN (SELECT id FROM outbox) ORDER BY number LIMIT ?"""
        gone = "DELETE FROM outbox WHERE output NOT IN (SELECT value FROM json_each(?))"
        if not self.is_behind:
            self._write(
                (gone, [json.dumps(outputs)]),
                (f"DELETE FROM events WHERE number IN ({oldest})", [count]),
            )

    def find(self, limit: int = -1, **filters: Any) -> list[Event]:
        """Newest first. Each event comes with its `number`, `holding` and `mark`."""
        given = {_FILTERS[name]: value for name, value in filters.items() if value is not None}
        where = " AND ".join(given) or "1"
        query = f"SELECT body, number, holding, mark FROM events WHERE {where} ORDER BY number DESC"
        # A connection of its own, so that an alarm never waits for a long search.
        with contextlib.closing(sqlite3.connect(self.path)) as reader:
            rows = reader.execute(f"{query} LIMIT ?", [*given.values(), limit]).fetchall()
        return [
            json.loads(body) | {"number": number, "holding": bool(holding), "mark": mark}
            for body, number, holding, mark in rows
        ]

    def pages(self, **filters: Any) -> Iterator[list[Event]]:
        while page := self.find(**filters | {"limit": 1000}):
            yield page
            filters["before"] = page[-1]["number"]

    def waiting_for(self, output: str) -> list[Event]:
        """Oldest first, as they were first sent."""
        added = ("number", "holding", "mark")
        return [{k: v for k, v in e.items() if k not in added} for e in self.find(output=output)][
            ::-1
        ]

    def catch_up(self) -> None:
        with self._lock, contextlib.suppress(sqlite3.Error):
            while self._unsaved:
                with self._db:
                    for statement in self._unsaved[0]:
                        self._db.execute(*statement)
                self._unsaved.popleft()

    def _write(self, *statements: _Statement) -> None:
        self._unsaved.append(list(statements))
        self.catch_up()
