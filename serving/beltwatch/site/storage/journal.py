"""A site's events. A change to them never waits for the disk, and never raises."""

import contextlib
import json
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from pydantic import ValidationError

from beltwatch.common.errors import UserError
from beltwatch.site.events import Event, Stop, parse_event
from beltwatch.site.storage.database import SLICE_ROWS, check_whole, opened
from beltwatch.site.storage.faults import SLOW_SECONDS, DamagedError, cause_of
from beltwatch.site.storage.writer import Statement, Writer

Mark = Literal["true", "false"]
E = TypeVar("E", bound=Event)
_log = logging.getLogger(__name__)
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
}
_ENTRIES = "SELECT body, number, holding, mark FROM events"
_ADD = """INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET holding = excluded.holding"""
_ABOVE_ALL = 2**63 - 1
_PRUNED_AT_ONCE = 500  # an event may have to wait for one such step
_READERS_TURN_SECONDS = 0.05
_EVENT_BYTES = 1000  # about


class UnreadableError(UserError):
    pass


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
    """Reading raises `UnreadableError`. Damage that it meets is repaired in the background."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = Writer(path)
        self._marked_lately: set[str] = set()  # their marks may be waiting in memory
        with contextlib.suppress(OSError):  # the writer tries again, and gives the cause
            self._writer.prepare_file()
            try:
                self._read_what_a_start_needs()
            except UnreadableError:
                self._writer.prepare_file()
        self._writer.start()
        self._writer.write()

    @property
    def fault(self) -> str:
        return self._writer.fault

    @property
    def bytes_used(self) -> int:
        return self.path.stat().st_size

    def settle(self, seconds: float = SLOW_SECONDS) -> bool:
        """Whether all changes so far are stored within that time."""
        return self._writer.settle(seconds)

    # Changing

    def add(
        self, event: Event, outputs: Iterable[str], holding: bool = False, mark: Mark | None = None
    ) -> None:
        if mark:
            self._marked_lately.add(event.id)
        row = [event.id, event.time, event.type, event.camera, event.to_json(), holding, mark]
        change: list[Statement] = [(_ADD, row)]
        for output in outputs:
            change.append(("INSERT OR IGNORE INTO outbox VALUES (?, ?)", [output, event.id]))
        self._writer.write(*change)

    def delivered(self, output: str, event_id: str) -> None:
        self._writer.write(("DELETE FROM outbox WHERE output = ? AND id = ?", [output, event_id]))

    def clear_stop(self, event_id: str) -> None:
        self._writer.write(("UPDATE events SET holding = 0 WHERE id = ?", [event_id]))

    def replace(self, event: Event) -> None:
        """The event of the same id keeps its number and its mark."""
        self._writer.write(("UPDATE events SET body = ? WHERE id = ?", [event.to_json(), event.id]))

    def drop(self, event_id: str) -> None:
        self._writer.write(
            ("DELETE FROM events WHERE id = ?", [event_id]),
            ("DELETE FROM outbox WHERE id = ?", [event_id]),
        )

    def mark(self, event_id: str, mark: Mark | None) -> None:
        if mark:
            self._marked_lately.add(event_id)
        else:
            self._marked_lately.discard(event_id)
        self._writer.write(("UPDATE events SET mark = ? WHERE id = ?", [mark, event_id]))

    def forget_other_outputs(self, outputs: list[str]) -> None:
        others = "DELETE FROM outbox WHERE output NOT IN (SELECT value FROM json_each(?))"
        self._writer.write((others, [json.dumps(outputs)]))

    def prune(self, max_bytes: float) -> Iterator[None]:
        """Yields after each step. The oldest go, but none that is marked, held or unsent."""
        oldest = """SELECT max(number)
            FROM (SELECT number FROM events WHERE number > ? ORDER BY number LIMIT ?)"""
        delete = """DELETE FROM events WHERE number > ? AND number <= ?
            AND mark IS NULL AND NOT holding AND id NOT IN (SELECT id FROM outbox)"""
        after = 0
        while not self.fault and (excess := self.bytes_used - max_bytes) > 0:
            count = min(_PRUNED_AT_ONCE, 1 + int(excess // _EVENT_BYTES))
            with self._reading() as db:
                [last] = db.execute(oldest, [after, count]).fetchone()
            if last is None:
                return
            self._writer.write((delete, [after, last]))
            after = last
            self.settle()
            time.sleep(_READERS_TURN_SECONDS)
            yield

    # Reading

    def find(self, limit: int = -1, before: int | None = None, **filters: Any) -> list[Entry]:
        """Newest first."""
        given = {_FILTERS[name]: value for name, value in filters.items() if value is not None}
        where = " AND ".join(["number BETWEEN ? AND ?", *given])
        query = f"{_ENTRIES} WHERE {where} ORDER BY number DESC LIMIT ?"
        # An id is looked up in its index at once.
        span = SLICE_ROWS if filters.get("id") is None else _ABOVE_ALL
        found: list[Entry] = []
        self.settle()
        with self._reading() as db:
            for low, high in _slices(db, _ABOVE_ALL if before is None else before, span):
                rows = db.execute(query, [low, high, *given.values(), limit - len(found)])
                found += self._entries(rows.fetchall())
                if len(found) == limit:
                    break
        return found

    def events(self, kind: type[E], limit: int = -1, **filters: Any) -> list[E]:
        """Those of one kind, newest first."""
        entries = self.find(limit, type=kind.model_fields["type"].default, **filters)
        return [cast(E, entry.event) for entry in entries]

    def pages(self, **filters: Any) -> Iterator[list[Entry]]:
        while page := self.find(**filters | {"limit": 1000}):
            yield page
            filters["before"] = page[-1].number

    def holding(self) -> list[Stop]:
        """Oldest first."""
        events = self._oldest_first(f"{_ENTRIES} INDEXED BY held WHERE holding")
        return [event for event in events if isinstance(event, Stop)]

    def waiting_for(self, output: str) -> list[Event]:
        """Oldest first, as they were first sent. Those that cannot be read wait for a restart."""
        try:
            query = f"{_ENTRIES} WHERE id IN (SELECT id FROM outbox WHERE output = ?)"
            return self._oldest_first(query, [output])
        except UnreadableError as error:
            _log.error("Earlier events are not sent to %s. %s", output, str(error))
            return []

    def marked_among(self, event_ids: list[str]) -> set[str]:
        query = """SELECT id FROM events
            WHERE id IN (SELECT value FROM json_each(?)) AND mark IS NOT NULL"""
        with self._reading() as db:
            stored = {event_id for [event_id] in db.execute(query, [json.dumps(event_ids)])}
        return stored | self._marked_lately

    def look_for_damage(self) -> None:
        with self._reading():
            check_whole(self.path)

    def _read_what_a_start_needs(self) -> None:
        self.holding()
        self._oldest_first(f"{_ENTRIES} WHERE id IN (SELECT id FROM outbox NOT INDEXED)")

    def _oldest_first(self, query: str, values: Sequence[Any] = ()) -> list[Event]:
        with self._reading() as db:
            entries = self._entries(db.execute(query, values).fetchall())
        return [entry.event for entry in sorted(entries, key=lambda entry: entry.number)]

    def _entries(self, rows: list[tuple]) -> list[Entry]:
        try:
            return [
                Entry(parse_event(body), number, bool(holding), mark)
                for body, number, holding, mark in rows
            ]
        except ValidationError as error:
            raise DamagedError(self.path) from error

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        repairs = self._writer.repairs
        try:
            with opened(self.path) as db:
                yield db
        except DamagedError as error:
            self._writer.note_damage(repairs)
            raise UnreadableError("The history is damaged, and is being replaced.") from error
        except sqlite3.Error as error:
            raise UnreadableError(f"The history cannot be read: {cause_of(error)}") from error


def _slices(db: sqlite3.Connection, before: int, span: int) -> Iterator[tuple[int, int]]:
    """Ranges of numbers, the newest first. The writer has its turn between two."""
    newest = "SELECT max(number) FROM events WHERE number < ?"
    while (high := db.execute(newest, [before]).fetchone()[0]) is not None:
        before = high - span + 1
        yield before, high
