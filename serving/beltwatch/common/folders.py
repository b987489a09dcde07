"""Lists the files under a folder."""

import os
from pathlib import Path

from natsort import natsorted


def names_under(folder: Path) -> list[str]:
    """Every file, with frame2 before frame10; not hidden ones, nor those that archivers leave."""
    found, visited = [], set()

    def visit(prefix: str) -> None:
        place = (folder / prefix).resolve()
        if place in visited:  # a link to a folder that has been read
            return
        visited.add(place)
        for entry in natsorted(os.scandir(place), key=lambda entry: entry.name):
            if entry.name.startswith((".", "__MACOSX")):
                continue
            if entry.is_dir():
                visit(f"{prefix}{entry.name}/")
            elif entry.is_file() or not Path(entry).exists():  # a broken link, but never a pipe
                found.append(prefix + entry.name)

    visit("")
    return found


def files_under(folder: Path) -> list[Path]:
    return [folder / name for name in names_under(folder)]
