"""Makes cameras agree on their classes' names."""

from collections.abc import Collection, Iterable, Mapping

from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key, unknown_name
from beltwatch.data.frames import respelled
from beltwatch.data.readers.source import Source, plain_label


def classes_in(source: Source) -> set[str]:
    return {box.label for frame in source.frames for box in frame.boxes or ()}


def parse_renames(texts: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """OLD=NEW -> NEW by OLD's `class_key`"""
    renames, keys = {}, set(map(class_key, known))
    for text in texts:
        old, _, new = (plain_label(part) for part in text.partition("="))
        if not (old and new):
            raise UserError(f"--rename {text}: give OLD=NEW, such as 0=coal.")
        if class_key(old) not in keys:
            raise UserError(f"--rename: class {unknown_name(old, sorted(known))}")
        renames[class_key(old)] = new
    return renames


def rename(source: Source, renames: Mapping[str, str]) -> None:
    if not renames:
        return
    for frame in source.frames:
        frame.boxes = frame.boxes and respelled(frame.boxes, dict(renames))


def compare_classes(own: set[str], others: set[str]) -> str | None:
    """A note on the classes that no other camera has. Raises if numbers may be shifted."""
    keys = set(map(class_key, others))
    new = sorted(label for label in own if class_key(label) not in keys)
    if not (new and others):
        return None
    if all(label.isdecimal() for label in own | others) and ("0" in own) != ("0" in others):
        shift = 1 if "0" in own else -1
        if max(map(int, own)) + shift == max(map(int, others)):
            moves = " ".join(f"{n}={int(n) + shift}" for n in sorted(own, key=int))
            raise UserError(
                f"These labels have the classes {', '.join(sorted(own))}, and the other cameras "
                f"{', '.join(sorted(others))}: one may count from 0 and one from 1. If so, give "
                f"--rename {moves}. If not, give --rename {new[0]}={new[0]}."
            )
    return (
        f"No other camera has {', '.join(new)}; they have {', '.join(sorted(others))}. If two "
        "names mean one class, add this camera again with --rename OLD=NEW."
    )
