"""Events, in SQLite. When the disk is full they wait in memory, and nothing raises."""

import contextlib
import json
import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from beltwatch.common.errors import UserError
from beltwatch.site.events import Event, parse_event

FORMAT_VERSION = 1
Mark = Literal["true", "false"]
E = TypeVar("E", bound=Event)
_log = logging.getLogger(__name__)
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
_Statement = tuple[str, Sequence[Any]]


@dataclass(frozen=True)
class Entry:
    """An event, with what the journal knows about it."""

    event: Event
    number: int
    holding: bool
    mark: Mark | None

    def to_dict(self) -> dict[str, Any]:
        known = {"number": self.number, "holding": self.holding, "mark": self.mark}
        return self.event.to_dict() | known


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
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
            raise UserError(f"{path}: written by a newer version. Upgrade beltwatch.")

    @property
    def is_behind(self) -> bool:
        return bool(self._unsaved)

    def add(
        self, event: Event, outputs: Iterable[str], holding: bool = False, mark: Mark | None = None
    ) -> None:
        statements: list[_Statement] = []
        row = [event.id, event.time, event.type, event.camera, event.to_json(), holding, mark]
        statements.append(("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row))
        for output in outputs:
            statements.append(("INSERT INTO outbox VALUES (?, ?)", [output, event.id]))
        self._write(*statements)

    def delivered(self, output: str, event_id: str) -> None:
        self._write(("DELETE FROM outbox WHERE output = ? AND id = ?", [output, event_id]))

    def clear_stop(self, event_id: str) -> None:
        self._write(("UPDATE events SET holding = 0 WHERE id = ?", [event_id]))

    def replace(self, event: Event) -> None:
        """The event of the same id keeps its number and its mark."""
        self._write(("UPDATE events SET body = ? WHERE id = ?", [event.to_json(), event.id]))

    def drop(self, event_id: str) -> None:
        self._write(
            ("DELETE FROM events WHERE id = ?", [event_id]),
            ("DELETE FROM outbox WHERE id = ?", [event_id]),
        )

    def mark(self, event_id: str, mark: Mark | None) -> None:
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

    def find(self, limit: int = -1, **filters: Any) -> list[Entry]:
        """Newest first."""
        given = {_FILTERS[name]: value for name, value in filters.items() if value is not None}
        where = " AND ".join(given) or "1"
        query = f"SELECT body, number, holding, mark FROM events WHERE {where} ORDER BY number DESC"
        # A connection of its own, so that an alarm never waits for a long search.
        with contextlib.closing(sqlite3.connect(self.path)) as reader:
            rows = reader.execute(f"{query} LIMIT ?", [*given.values(), limit]).fetchall()
        return [
            Entry(parse_event(body), number, bool(holding), mark)
            for body, number, holding, mark in rows
        ]

    def events(self, kind: type[E], limit: int = -1, **filters: Any) -> list[E]:
        """Those of one kind, newest first."""
        entries = self.find(limit, type=kind.model_fields["type"].default, **filters)
        return [cast(E, entry.event) for entry in entries]

    def pages(self, **filters: Any) -> Iterator[list[Entry]]:
        while page := self.find(**filters | {"limit": 1000}):
            yield page
            filters["before"] = page[-1].number

    def waiting_for(self, output: str) -> list[Event]:
        """Oldest first, as they were first sent."""
        return [entry.event for entry in reversed(self.find(output=output))]

    def catch_up(self) -> None:
        with self._lock:
            try:
                while self._unsaved:
                    with self._db:
                        for statement in self._unsaved[0]:
                            self._db.execute(*statement)
                    self._unsaved.popleft()
            except sqlite3.Error as error:
                _log.exception("%s: %s. Events wait in memory.", self.path, str(error))

    def _write(self, *statements: _Statement) -> None:
        self._unsaved.append(list(statements))
        self.catch_up()
