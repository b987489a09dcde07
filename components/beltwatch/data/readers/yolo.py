"""YOLO text: one file per frame, with class names in data.yaml, classes.txt or nowhere."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.common.yaml_file import parse_yaml
from beltwatch.data.readers.shapes import around
from beltwatch.data.readers.source import Source, SourceFrame

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_NAMES_DEPTH = 3  # labels/train/x.txt finds data.yaml two folders above its own
_Line = tuple[SourceFrame, int, Sequence[float], str]


class YoloFiles:
    """Boxes wait for `finish`, since only all the files together show how classes are numbered."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._list_of_folder: dict[str, str | None] = {}
        self._names: dict[str | None, dict[int, str]] = {None: {}}  # by the file that lists them
        self._lines: dict[str | None, list[_Line]] = defaultdict(list)

    def read(self, name: str) -> None:
        source, file = self.source, self.source.place(name)
        if not (frame := source.claim_own(name)):
            return
        (width, height), lines = frame.size, self._lines[self._list_for(name.rpartition("/")[0])]
        for number, line in enumerate(source.read_text(name).splitlines(), start=1):
            if not (words := line.replace(",", ".").split()):
                continue
            place = f"{file}, line {number}"
            try:
                class_id, *values = map(float, words)
            except ValueError:
                class_id, values = -1, []
            if class_id < 0 or class_id % 1 or len(values) < 4 or len(values) % 2:
                source.problems.append(
                    f"{place}: expected 'class x y width height', with a whole class number and "
                    f"the rest from 0 to 1, but found '{line.strip()[:60]}'."
                )
                continue
            if len(values) == 4:
                x, y, across, down = values
                values = [x - across / 2, y - down / 2, x + across / 2, y + down / 2]
            else:
                values = around(values)
            xyxy = values[0] * width, values[1] * height, values[2] * width, values[3] * height
            lines.append((frame, int(class_id), xyxy, place))

    def finish(self) -> None:
        source = self.source
        for listing, lines in self._lines.items():
            names, used = self._names[listing], {line[1] for line in lines}
            if listing and used and 0 not in used and 0 in names:
                is_from_one = max(used) == len(names) == max(names) + 1
                source.notes.append(
                    f"No box has class 0, so the names in {source.place(listing)} count from "
                    + ("1." if is_from_one else "0 as usual. If they count from 1, use --rename.")
                )
                names = {number + is_from_one: label for number, label in names.items()}
            elif used and not listing:
                source.notes.append(
                    "No data.yaml or classes.txt names the classes, so they are numbers. "
                    "Name them with --rename 0=NAME."
                )
            for frame, class_id, xyxy, place in lines:
                if listing and class_id not in names:
                    source.problems.append(
                        f"{place}: class {class_id} has no name; the names cover {sorted(names)}. "
                        f"Correct the line or {listing}."
                    )
                else:
                    source.add_box(frame, names.get(class_id, str(class_id)), xyxy, place)

    def _list_for(self, folder: str) -> str | None:
        """The nearest file that names classes, in a folder of labels or just above it."""
        if folder not in self._list_of_folder:
            self._list_of_folder[folder] = None  # a broken list is reported once
            above = posixpath.normpath(posixpath.join(folder, ".."))
            self._list_of_folder[folder] = self._list_in(folder) or next(
                filter(None, map(self._list_in, _upwards(above, _NAMES_DEPTH - 1))), None
            )
        return self._list_of_folder[folder]

    def _list_in(self, folder: str) -> str | None:
        key = f"{folder}/"
        if key not in self._list_of_folder:
            self._list_of_folder[key] = None
            files = os.listdir(self.source.root / folder)  # noqa: PTH208  (there may be 100,000)
            for file in sorted(filter(_may_name_classes, files)):
                name = posixpath.normpath(posixpath.join(folder, file))
                if names := self._read_names(name):
                    self._names[name], self._list_of_folder[key] = names, name
                    break
        return self._list_of_folder[key]

    def _read_names(self, name: str) -> dict[int, str] | None:
        if posixpath.basename(name).casefold() in NAME_LISTS:
            lines = map(str.strip, self.source.read_text(name).splitlines())
            return dict(enumerate(filter(None, lines)))
        text, file = self.source.read_text(name), self.source.place(name)
        content = parse_yaml(text, Path(file)) if "names" in text else None
        names = content.get("names") if isinstance(content, dict) else None
        if names is None:
            return None
        names = dict(enumerate(names)) if isinstance(names, list) else names
        if not isinstance(names, dict) or not all(
            str(key).isdecimal() and isinstance(label, str | int) for key, label in names.items()
        ):
            raise UserError(f"{file}: `names` must list class names, or map numbers to them.")
        return {int(key): str(label) for key, label in names.items()}


def _may_name_classes(file: str) -> bool:
    return file.casefold() in NAME_LISTS or file.casefold().endswith((".yaml", ".yml"))


def _upwards(folder: str, count: int) -> list[str]:
    return [posixpath.normpath(posixpath.join(folder, *[".."] * up)) for up in range(count)]
