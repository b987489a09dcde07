"""Marked frames as a zip of LabelMe files, for `beltwatch add`."""

import json
from collections import defaultdict
from datetime import datetime
from typing import IO
from zipfile import ZipFile

from beltwatch.inference.belt import Belt
from beltwatch.site.console.marked_frames import MarkedFrame
from beltwatch.vision.labelme import TRAINING_ONLY, UNFINISHED, Shape, labelme_content


def write_frames(file: IO[bytes], frames: list[MarkedFrame], belt: Belt | None) -> None:
    """A workspace's camera has one polygon, so frames of an earlier one get a zip of their own."""
    by_belt = defaultdict[Belt | None, list[MarkedFrame]](list)
    for frame in frames:
        by_belt[frame.belt].append(frame)
    with ZipFile(file, "w") as archive:
        _write(archive, by_belt.pop(belt, []))
        for earlier in by_belt.values():
            name = f"until-{datetime.fromisoformat(earlier[-1].time):%Y%m%d-%H%M%S}.zip"
            with archive.open(name, "w", force_zip64=True) as inner, ZipFile(inner, "w") as own:
                _write(own, earlier)


def _write(archive: ZipFile, frames: list[MarkedFrame]) -> None:
    for frame in frames:
        shapes = [Shape.box(box.label, list(box.xyxy)) for box in frame.boxes]
        labels = labelme_content(shapes, f"{frame.name}.jpg", frame.size)
        flags = [TRAINING_ONLY] if frame.is_finished else [TRAINING_ONLY, UNFINISHED]
        labels["flags"] = dict.fromkeys(flags, True)
        archive.write(frame.picture, f"{frame.name}.jpg")
        archive.writestr(f"{frame.name}.json", json.dumps(labels))
    if frames and (belt := frames[-1].belt):
        last = frames[-1]
        outline = Shape(label="belt", points=belt.polygon(last.size).round(1).tolist())
        drawing = labelme_content([outline], f"{last.name}.jpg", last.size)
        archive.writestr("belt.json", json.dumps(drawing))
