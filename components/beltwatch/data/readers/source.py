"""A user's folder of frames, as the readers fill it in."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from beltwatch.data.frames import Box, SplitName
from beltwatch.inference.belt import Belt
from beltwatch.inference.geometry import Size

_SPLIT_WORDS: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_EDGE_SLACK = 0.1  # of the frame: further out than this, the numbers mean something else


def split_named(name: str) -> SplitName | None:
    """'train', 'Valid', 'val2017' and the like."""
    return _SPLIT_WORDS.get(re.sub(r"\d{4}$", "", name.strip().casefold()))


@dataclass
class SourceFrame:
    path: Path
    size: Size
    sha256: str
    thumbnail: bytes
    split: SplitName | None = None
    boxes: list[Box] | None = None
    labelled_in: Path | None = None
    model_labelled: bool = False


@dataclass
class Source:
    root: Path
    frames: list[SourceFrame]
    belt: Belt | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_stem: dict[str, list[SourceFrame]] = defaultdict(list)
        self._by_path = {frame.path: frame for frame in self.frames}
        for frame in self.frames:
            self._by_stem[frame.path.stem.casefold()].append(frame)

    def matches(self, reference: str, label_file: Path) -> list[SourceFrame]:
        """The frames that fit a name or path best, as seen from the file that gives it."""
        wanted = PurePosixPath(reference.strip().replace("\\", "/"))
        if exact := self._by_path.get(Path(os.path.normpath(label_file.parent / wanted))):
            return [exact]
        frames = self._by_stem.get(wanted.name.casefold()) or self._by_stem.get(
            wanted.stem.casefold(), []
        )
        context = {*label_file.parent.parts, *re.split(r"[\W_]", label_file.stem)}

        def fit(frame: SourceFrame) -> tuple[int, bool, int]:
            folders = set(frame.path.parent.parts)
            same_name = frame.path.name.casefold() == wanted.name.casefold()
            return len(folders & set(wanted.parts)), same_name, len(folders & context)

        best = max(map(fit, frames), default=None)
        return [frame for frame in frames if fit(frame) == best]

    def claim(self, reference: str, label_file: Path, place: str) -> SourceFrame | None:
        """The frame that a label file speaks of; from here on it counts as labelled."""
        frames = self.matches(reference, label_file)
        if not frames:
            self.problems.append(
                f"{place}: image '{reference}' is missing. Add it, or remove this."
            )
        elif len(frames) > 1:
            self.problems.append(
                f"{place}: '{reference}' could be {frames[0].path} or {frames[1].path}. "
                "Give its folder too."
            )
        elif frames[0].labelled_in not in (None, label_file):
            self.problems.append(
                f"{place}: '{reference}' is labelled in {frames[0].labelled_in} too. Keep one, "
                "or give the label file itself as PATH."
            )
        else:
            frames[0].labelled_in, frames[0].boxes = label_file, frames[0].boxes or []
            return frames[0]
        return None

    def check_size(self, frame: SourceFrame, stated: Size | None, place: str) -> None:
        if stated and stated != frame.size:
            self.problems.append(
                f"{place}: labelled at {stated[0]}x{stated[1]}, but {frame.path.name} is "
                f"{frame.size[0]}x{frame.size[1]}. Use the images that were labelled."
            )

    def add_box(self, frame: SourceFrame, label: str, xyxy: Sequence[float], place: str) -> None:
        limits = frame.size * 2
        left, top, right, bottom = (
            round(min(max(n, 0), limit), 2) for n, limit in zip(xyxy, limits, strict=True)
        )
        within = all(
            math.isfinite(n) and -_EDGE_SLACK <= n / limit <= 1 + _EDGE_SLACK
            for n, limit in zip(xyxy, limits, strict=True)
        )
        shown = f"box ({', '.join(f'{n:g}' for n in xyxy)})"
        label = " ".join(unicodedata.normalize("NFKC", label).split())
        if not label or any(unicodedata.category(letter) == "Cc" for letter in label):
            self.problems.append(f"{place}: {shown} has the class {label!r}. Give it a plain name.")
        elif not within:
            self.problems.append(
                f"{place}: {shown} lies outside the {frame.size[0]}x{frame.size[1]} frame. "
                "Check its units and the order of its numbers."
            )
        elif right <= left or bottom <= top or max(right - left, bottom - top) <= 1:
            self.problems.append(
                f"{place}: {shown} covers no more than a pixel. Check its units and the order of "
                "its numbers, or remove it."
            )
        else:
            assert frame.boxes is not None
            frame.boxes.append(Box(label, (left, top, right, bottom)))
