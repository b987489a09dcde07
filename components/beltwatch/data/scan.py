"""Reads a user's folder: every image, and whichever label files lie with them."""

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cv2

from beltwatch.data.archive import unpack
from beltwatch.data.frames import respelled, usual_spellings
from beltwatch.data.readers.coco import read_coco
from beltwatch.data.readers.labelme import read_labelme
from beltwatch.data.readers.source import Source, SourceFrame, split_named
from beltwatch.data.readers.table import read_table
from beltwatch.data.readers.yolo import find_class_names, read_yolo
from beltwatch.inference.errors import UserError, list_of
from beltwatch.inference.files import load_json
from beltwatch.inference.images import (
    IMAGE_SUFFIXES,
    decode_image,
    files_under,
    find_images,
    image_size,
)
from beltwatch.inference.parallel import in_parallel

THUMBNAIL_SIDE = 16


def scan(path: Path) -> Source:
    """PATH is a folder, a zip, or one label file among its images. Reports all faults at once."""
    if not (path.is_file() and path.suffix.lower() == ".zip"):
        return _scan(path)
    folder = unpack(path)
    try:
        source = _scan(folder)
    except UserError as error:
        raise UserError(str(error).replace(str(folder), str(path))) from None
    source.notes = [note.replace(str(folder), str(path)) for note in source.notes]
    return source


def _scan(path: Path) -> Source:
    one_label_file = path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES
    root = path.parent if path.is_file() else path
    if one_label_file and root.absolute().name.casefold() in ("annotations", "labels"):
        root = root.absolute().parent
    images = find_images(root if one_label_file else path)
    looked = list(in_parallel(lambda image: _look_at(image, root), images))
    source = Source(root, [frame for frame in looked if isinstance(frame, SourceFrame)])
    source.problems += [problem for problem in looked if isinstance(problem, str)]

    class_names = cache(find_class_names)
    for file in [path] if path.is_file() else files_under(root):
        try:
            _read_labels(source, file, class_names)
        except UserError as error:
            source.problems.append(str(error))
    if source.problems:
        problems = list(dict.fromkeys(source.problems))
        raise UserError(list_of(f"{path} cannot be read as it stands", problems))
    names = usual_spellings(box for frame in source.frames for box in frame.boxes or ())
    for frame in source.frames:
        frame.boxes = frame.boxes and respelled(frame.boxes, names)
    if one_label_file:
        source.frames = [frame for frame in source.frames if frame.labelled_in]
        if not source.frames:
            raise UserError(f"{path}: labels no image. Give a folder, a COCO file or a CSV file.")
    if unchecked := sum(frame.model_labelled for frame in source.frames):
        source.notes.append(
            f"{unchecked} frames hold a model's own proposals or come from a site's console. They "
            "can train a model but never judge one. A proposal saved in LabelMe counts as a label."
        )
    return source


def _look_at(path: Path, root: Path) -> SourceFrame | str:
    try:
        data = path.read_bytes()
        small = decode_image(data, str(path), cv2.IMREAD_REDUCED_GRAYSCALE_4)
    except (UserError, OSError) as error:
        return str(error)
    thumbnail = cv2.resize(small, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    folders = [root.absolute().name, *path.relative_to(root).parent.parts]
    split = next(filter(None, map(split_named, reversed(folders))), None)
    size, sha256 = image_size(data, str(path)), hashlib.sha256(data).hexdigest()
    return SourceFrame(path, size, sha256, thumbnail.tobytes(), split)


def _read_labels(
    source: Source, file: Path, class_names: Callable[[Path], dict[int, str] | None]
) -> None:
    match file.suffix.lower():
        case ".json":
            content = load_json(file)
            if isinstance(content, dict) and "shapes" in content:
                read_labelme(source, file, content)
            elif isinstance(content, dict) and {"images", "annotations"} & set(content):
                read_coco(source, file, content)
            else:
                source.notes.append(f"{file} is neither COCO nor LabelMe, and was not read.")
        case ".csv" | ".tsv":
            read_table(source, file)
        case ".txt" if source.matches(file.name, file):
            read_yolo(source, file, class_names(file.parent.absolute()))
        case ".txt" if file.name.casefold() != "classes.txt":
            source.notes.append(f"{file} has no image of the same name, and was not read.")
        case ".xml":
            raise UserError(f"{file.parent}: XML labels are not read. Export them as COCO or YOLO.")


def summary(source: Source) -> dict[str, Any]:
    frames = source.frames
    classes = Counter(box.label for frame in frames for box in frame.boxes or ())
    return {
        "images": len(frames),
        "boxes": classes.total(),
        "classes": dict(sorted(classes.items())),
        "labelled": sum(bool(frame.boxes) for frame in frames),
        "empty": sum(frame.boxes == [] for frame in frames),
        "unlabelled": sum(frame.boxes is None for frame in frames),
        "splits": dict(Counter(frame.split for frame in frames if frame.split)),
        "sizes": dict(Counter(f"{frame.size[0]}x{frame.size[1]}" for frame in frames)),
        "belt": source.belt is not None,
        "notes": source.notes,
    }


def describe(source: Source) -> str:
    found = summary(source)

    def counts(key: str) -> str:
        return ", ".join(f"{name} {count}" for name, count in found[key].items()) or "none"

    lines = [
        "{images} images: {labelled} with objects, {empty} known to be empty, "
        "{unlabelled} unlabelled".format(**found),
        f"{found['boxes']} boxes: {counts('classes')}",
        f"sizes: {counts('sizes')}",
        f"splits given: {counts('splits')}",
    ]
    return "\n".join([*lines, list_of("notes", source.notes, 10)] if source.notes else lines)
