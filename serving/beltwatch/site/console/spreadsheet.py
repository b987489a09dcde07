"""The history as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from itertools import islice
from typing import Any

from beltwatch.site.storage.journal import Entry

_COLUMNS = (
    *("time", "camera", "type", "label", "score", "action", "state", "mark", "model", "id"),
    *("left", "top", "right", "bottom", "along_mm", "across_mm", "length_mm"),
    *("local_time", "utc_offset_hours", "start", "end", "seconds"),
)
_SPREAD_OUT = {"xyxy": ("left", "top", "right", "bottom"), "size_mm": ("along_mm", "across_mm")}
_ROWS_AT_ONCE = 1000


def as_csv(entries: Iterable[Entry], zone: tzinfo | None) -> Iterator[str]:
    """Without a zone, local times are this machine's."""
    yield "\ufeff" + _lines([_COLUMNS])  # Excel reads UTF-8 only after this mark
    rows = (_row(entry, zone) for entry in entries)
    while text := _lines(islice(rows, _ROWS_AT_ONCE)):
        yield text


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _row(entry: Entry, zone: tzinfo | None) -> list[Any]:
    fields = entry.to_dict()
    for key, names in _SPREAD_OUT.items():
        fields |= zip(names, fields.get(key) or (), strict=False)
    local = datetime.fromisoformat(entry.event.time).astimezone(zone)
    offset = local.utcoffset()
    fields["local_time"] = f"{local:%Y-%m-%d %H:%M:%S}"  # a form that spreadsheets take as a time
    fields["utc_offset_hours"] = offset.total_seconds() / 3600 if offset else 0.0
    return [_as_text(fields.get(column)) for column in _COLUMNS]


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell
