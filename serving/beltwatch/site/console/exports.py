"""What the console hands out: the history as CSV, and marked frames for `beltwatch add`."""

import csv
import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from beltwatch.site.events import AlarmEvent, Box, MissEvent
from beltwatch.site.storage.journal import Entry, Journal
from beltwatch.site.storage.pictures import Pictures
from beltwatch.vision.labelme import TRAINING_ONLY, Shape, labelme_content

_COLUMNS = ("time", "camera", "type", "label", "score", "action", "state", "mark", "model", "id")
_SPREAD_OUT = {"xyxy": ("left", "top", "right", "bottom"), "size_mm": ("along_mm", "across_mm")}


def as_csv(pages: Iterable[list[Entry]]) -> Iterator[str]:
    header = [*_COLUMNS, *(name for names in _SPREAD_OUT.values() for name in names)]
    yield "\ufeff" + _lines([header])  # Excel reads UTF-8 only after this mark
    yield from (_lines(map(_row, entries)) for entries in pages)


def _lines(rows: Iterable[list]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _row(entry: Entry) -> list:
    fields = entry.to_dict()
    cells = [fields.get(key) for key in _COLUMNS]
    for key, names in _SPREAD_OUT.items():
        cells += fields.get(key) or [None] * len(names)
    # A spreadsheet would run a cell that starts like a formula.
    return [
        f"'{c}" if isinstance(c, str) and c.lstrip().startswith(tuple("=+-@")) else c for c in cells
    ]


def write_marked_frames(file: IO[bytes], camera: str, journal: Journal, pictures: Pictures) -> None:
    """In LabelMe's form. A false alarm's frame has no box for it."""
    false = _marked(journal, camera, "false")
    true = _marked(journal, camera, "true")
    wrong_tracks = {event.track for event in false}
    with zipfile.ZipFile(file, "w") as archive:
        for event in false + true:
            frame = pictures.frame(event.id)
            if not frame.exists():
                continue
            boxes: list[Box | MissEvent] = [event, *event.others]
            right = [box for box in boxes if box.track not in wrong_tracks]
            shapes = [Shape.box(box.label, list(box.xyxy)) for box in right]
            labels = labelme_content(shapes, f"{event.id}.jpg", event.frame_size)
            labels["flags"] = {TRAINING_ONLY: True}
            archive.write(frame, f"{event.id}.jpg")
            archive.writestr(f"{event.id}.json", json.dumps(labels))


def _marked(journal: Journal, camera: str, mark: str) -> list[AlarmEvent | MissEvent]:
    events = (entry.event for entry in journal.find(camera=camera, mark=mark))
    return [event for event in events if isinstance(event, AlarmEvent | MissEvent)]
