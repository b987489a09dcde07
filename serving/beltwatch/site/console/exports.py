"""What the console hands out: the history as CSV, and marked frames for `beltwatch add`."""

import csv
import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from beltwatch.site.storage.journal import Event, Journal
from beltwatch.site.storage.pictures import Pictures
from beltwatch.vision.labelme import TRAINING_ONLY, Shape, labelme_content

_COLUMNS = ("time", "camera", "type", "label", "score", "action", "state", "mark", "model", "id")
_SPREAD_OUT = {"xyxy": ("left", "top", "right", "bottom"), "size_mm": ("along_mm", "across_mm")}


def as_csv(pages: Iterable[list[Event]]) -> Iterator[str]:
    header = [*_COLUMNS, *(name for names in _SPREAD_OUT.values() for name in names)]
    yield "\ufeff" + _lines([header])  # Excel reads UTF-8 only after this mark
    yield from (_lines(map(_row, events)) for events in pages)


def _lines(rows: Iterable[list]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _row(event: Event) -> list:
    cells = [event.get(key) for key in _COLUMNS]
    for key, names in _SPREAD_OUT.items():
        cells += event.get(key) or [None] * len(names)
    # A spreadsheet would run a cell that starts like a formula.
    return [
        f"'{c}" if isinstance(c, str) and c.lstrip().startswith(tuple("=+-@")) else c for c in cells
    ]


def write_marked_frames(file: IO[bytes], camera: str, journal: Journal, pictures: Pictures) -> None:
    """In LabelMe's form. A false alarm's frame has no box for it."""
    false, true = (journal.find(camera=camera, mark=mark) for mark in ("false", "true"))
    wrong = {event["track"] for event in false}
    with zipfile.ZipFile(file, "w") as archive:
        for event in false + true:
            if pictures.frame(event["id"]).exists():
                boxes = [box for box in [event, *event["others"]] if box["track"] not in wrong]
                shapes = [Shape.box(box["label"], box["xyxy"]) for box in boxes]
                labels = labelme_content(shapes, f"{event['id']}.jpg", event["frame_size"])
                name = event["id"]
                archive.write(pictures.frame(event["id"]), f"{name}.jpg")
                archive.writestr(
                    f"{name}.json", json.dumps(labels | {"flags": {TRAINING_ONLY: True}})
                )
