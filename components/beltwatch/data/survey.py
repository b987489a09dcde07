"""What `inspect` and `add` say of a user's frames."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.sampling import spread
from beltwatch.data.copies import near_copies
from beltwatch.data.fingerprints import fingerprints
from beltwatch.data.readers.source import Source, SourceFrame
from beltwatch.inference.belt import on_belt
from beltwatch.inference.images import read_image, shrunk
from beltwatch.vision.draw import contact_sheet, draw_boxes
from beltwatch.vision.geometry import Size

_TILE, _COLUMNS, _TILES = (400, 300), 5, 20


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
        "sizes": {f"{w}x{h}": n for (w, h), n in Counter(frame.size for frame in frames).items()},
        "belt": source.belt is not None,
        "notes": source.notes,
    }


def findings(source: Source) -> dict[str, Any]:
    """What is worth knowing before training, though it is no fault of the files."""
    sides, by_split = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for frame in source.frames:
        for box in frame.boxes or ():
            left, top, right, bottom = box.xyxy
            sides[box.label].append(max(right - left, bottom - top))
            if frame.split:
                by_split[frame.split][box.label] += 1
    return {
        "classes_by_split": by_split,
        "box_sizes": {
            label: np.percentile(lengths, [0, 50, 100]).round(1).tolist()
            for label, lengths in sorted(sides.items())
        },
        "near_copies_across_splits": _leaks(source),
        "off_belt": _off_belt(source),
    }


def _leaks(source: Source) -> list[tuple[str, str]]:
    frames = source.frames
    if len({frame.split for frame in frames} - {None}) < 2:
        return []
    pairs = near_copies([each.thumbnail for each in fingerprints(source)])
    return [
        (frames[first].name, frames[second].name)
        for first, second in sorted({(min(pair), max(pair)) for pair in pairs})
        if len({frames[first].split, frames[second].split} - {None}) == 2
    ]


def _polygons(source: Source) -> dict[Size, np.ndarray]:
    try:
        sizes = {frame.size for frame in source.frames}
        return {size: source.belt.polygon(size) for size in sizes} if source.belt else {}
    except UserError as error:
        source.notes.append(f"The belt was not checked: {error}")
        source.belt = None
        return {}


def _off_belt(source: Source) -> list[dict[str, Any]]:
    polygons = _polygons(source)
    if not polygons:
        return []
    by_size = defaultdict[Size, list](list)
    for frame in source.frames:
        by_size[frame.size] += [(frame.name, box) for box in frame.boxes or ()]
    return [
        {"image": name, "label": box.label, "xyxy": box.xyxy}
        for size, boxes in by_size.items()
        if boxes
        for (name, box), is_on in zip(
            boxes, on_belt(np.array([box.xyxy for _, box in boxes]), polygons[size]), strict=True
        )
        if not is_on
    ]


def sheet(source: Source) -> np.ndarray:
    """A frame of each class, then others evenly spread."""
    examples = {box.label: frame for frame in source.frames for box in frame.boxes or ()}
    pool = [frame for frame in source.frames if frame.boxes] or source.frames
    chosen = {frame.name: frame for frame in [*examples.values(), *spread(pool, _TILES)]}
    polygons = _polygons(source)

    def drawn(frame: SourceFrame) -> np.ndarray:
        small = shrunk(read_image(frame.path, source.depth), _TILE[0])
        boxes = frame.boxes or []
        scale = small.shape[1] / frame.size[0]
        belt = polygons[frame.size] * scale if polygons else None
        xyxy = np.array([box.xyxy for box in boxes]) * scale
        return draw_boxes(small, belt, xyxy, [box.label for box in boxes])

    pictures = [drawn(frame) for frame in list(chosen.values())[:_TILES]]
    return contact_sheet(pictures, _TILE, min(_COLUMNS, len(pictures)))


def describe(found: dict[str, Any]) -> str:
    """`found` is a summary, with or without the findings."""

    def counts(numbers: dict[str, int]) -> str:
        return ", ".join(f"{name} {count}" for name, count in numbers.items()) or "none"

    lines = [
        "{images} images: {labelled} with objects, {empty} known to be empty, "
        "{unlabelled} unlabelled".format(**found),
        f"{found['boxes']} boxes: {counts(found['classes'])}",
    ]
    for label, (least, median, most) in found.get("box_sizes", {}).items():
        by_split = {split: own[label] for split, own in found["classes_by_split"].items()}
        lines.append(
            f"  {label}: {found['classes'][label] / found['boxes']:.0%}"
            + f" ({counts(by_split)})" * bool(by_split)
            + f"; longest side {least:.0f} to {most:.0f} pixels, median {median:.0f}"
        )
    lines += [f"sizes: {counts(found['sizes'])}", f"splits given: {counts(found['splits'])}"]
    if "off_belt" in found:
        copies = [" and ".join(pair) for pair in found["near_copies_across_splits"]]
        lines.append(_some("near copies across splits", copies))
        beside = ["{image}: {label} at {xyxy}".format(**box) for box in found["off_belt"]]
        lines += [_some("boxes off the belt", beside)] if found["belt"] else []
    return "\n".join([*lines, list_of("notes", found["notes"], 10)] if found["notes"] else lines)


def _some(heading: str, entries: list[str]) -> str:
    return list_of(f"{heading}, {len(entries)}", entries, 5) if entries else f"{heading}: none"
