"""Reads the PATH of `inspect` and `score`, which need no workspace."""

from pathlib import Path
from typing import Any

from beltwatch.data.classes import classes_in, parse_renames, rename
from beltwatch.data.readers.source import Source
from beltwatch.data.scan import scan
from beltwatch.inference.belt import read_belt


def read_source(path: Path, belt: Path | None, renames: list[str], **options: Any) -> Source:
    polygon = read_belt(belt) if belt else None
    source = scan(path, **options)
    source.belt = polygon or source.belt
    rename(source, parse_renames(renames, classes_in(source)))
    return source
