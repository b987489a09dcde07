"""YOLO text: one file per frame, with class names in data.yaml, classes.txt or nowhere."""

from pathlib import Path

import numpy as np

from beltwatch.data.readers.source import Source
from beltwatch.data.readers.text import read_text
from beltwatch.inference.errors import UserError
from beltwatch.inference.geometry import enclose
from beltwatch.inference.yaml_file import parse_yaml

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_NAMES_DEPTH = 3  # labels/train/x.txt finds data.yaml two folders above its own


def find_class_names(folder: Path) -> dict[int, str] | None:
    """From the nearest file that names classes, in a folder of labels or just above it."""
    for place in [folder, *folder.parents][:_NAMES_DEPTH]:
        for path in sorted(place.iterdir()):
            if path.name.casefold() in _NAME_LISTS:
                return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))
            if path.suffix.lower() in (".yaml", ".yml") and "names" in (text := read_text(path)):
                content = parse_yaml(text, path)
                names = content.get("names") if isinstance(content, dict) else None
                if isinstance(names, list):
                    names = dict(enumerate(names))
                if isinstance(names, dict):
                    if not all(str(key).isdigit() for key in names):
                        raise UserError(f"{path}: `names` must map numbers to class names.")
                    return {int(key): str(name) for key, name in names.items()}
    return None


def read_yolo(source: Source, path: Path, names: dict[int, str] | None) -> None:
    frame = source.claim(path.name, path, str(path))
    if frame is None:
        return
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        place = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            class_id, *values = (float(word.replace(",", ".")) for word in line.split())
        except ValueError:
            class_id, values = -1, []
        is_polygon = len(values) >= 6 and len(values) % 2 == 0
        if class_id < 0 or class_id % 1 or not (len(values) == 4 or is_polygon):
            source.problems.append(
                f"{place}: expected 'class x y width height', with a whole class number and the "
                f"rest from 0 to 1, but found '{line.strip()[:60]}'."
            )
        elif names is not None and class_id not in names:
            source.problems.append(
                f"{place}: class {class_id:g} has no name; the names cover {sorted(names)}. "
                "Correct the line or the list of names."
            )
        else:
            points = np.reshape(values, (-1, 2))
            if not is_polygon:
                points = points[0] + points[1] * [[-0.5], [0.5]]
            label = names[int(class_id)] if names else str(int(class_id))
            source.add_box(frame, label, enclose(points * frame.size).tolist(), place)
