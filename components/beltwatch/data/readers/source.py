"""A user's folder of frames, as the readers fill it in. Files are named relative to its root."""

import io
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.data.archive import scratch_folder
from beltwatch.data.frames import Box, SplitName
from beltwatch.data.readers.names import ImageNames, split_of_folder
from beltwatch.inference.belt import Belt
from beltwatch.inference.images import JPEG_FORMATS, BitDepth, decode_image, read_header
from beltwatch.vision.geometry import Size

MAX_FILE_BYTES = 256 * 2**20
_EDGE_SLACK = 0.1  # of the frame: further out than this, the numbers mean something else
_ENDINGS = dict.fromkeys(JPEG_FORMATS, b"\xff\xd9") | {"PNG": b"IEND\xaeB`\x82"}


@dataclass(slots=True)
class SourceFrame:
    name: str
    file: str  # where its bytes are: for a frame of a video, in a scratch folder
    size: Size
    orientation: int = 1
    split: SplitName | None = None
    boxes: list[Box] | None = None
    labelled_in: str | None = None
    labelled_sideways: bool = False  # by a tool that ignored the EXIF rotation
    model_labelled: bool = False

    @property
    def path(self) -> Path:
        return Path(self.file)


@dataclass
class Source:
    root: Path
    shown_root: Path  # in messages: the zip, not where it was unpacked
    encoding: str | None = None
    frames: list[SourceFrame] = field(default_factory=list)
    belt: Belt | None = None
    is_from_cvat: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._names, self._frames = ImageNames(), dict[str, SourceFrame | None]()
        # Strings, because a Path for each of 100,000 files costs more than reading them.
        self._real, self._shown = f"{self.root}/", f"{self.shown_root}/".removeprefix("./")
        self._root_name = self.root.absolute().name

    @cached_property
    def scratch(self) -> Path:
        return scratch_folder()

    @cached_property
    def depth(self) -> BitDepth:
        """Once all its images are added."""
        return BitDepth.of(self.frames, lambda frame: frame.path.read_bytes())

    def place(self, name: str) -> str:
        return self._shown + name

    def read_bytes(self, name: str) -> bytes:
        with io.FileIO(self._real + name) as file:
            _check_length(file.fileno(), self.place(name))
            return file.readall()

    def read_text(self, name: str) -> str:
        data = self.read_bytes(name)
        try:
            return data.decode(self.encoding or "utf-8-sig")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise UserError(
                f"{self.place(name)}, line {line}: not {self.encoding or 'UTF-8'} text. "
                "Save it as UTF-8, or name its encoding, as in --encoding gbk or utf-16."
            ) from None

    def add_image(self, name: str, data: bytes | None = None) -> None:
        """A file under the root, or `data` taken out of another file."""
        path, place = self._real + name, self.place(name)
        if data is not None:
            path = str(self.scratch / str(len(self._frames)))
            Path(path).write_bytes(data)
        self._names.add(name)
        self._frames[name] = None  # so that its labels do not report it again, as missing
        with io.BufferedReader(io.FileIO(path)) as file:
            length, header = _check_length(file.fileno(), place), read_header(file, place)
            ending = _ENDINGS.get(header.format or "")
            if not ending or os.pread(file.fileno(), len(ending), length - len(ending)) != ending:
                decode_image(os.pread(file.fileno(), length, 0), place, shrink=8)
        split = split_of_folder(f"{self._root_name}/{name.rpartition('/')[0]}")
        frame = self._frames[name] = SourceFrame(name, path, header.size, header.orientation, split)
        self.frames.append(frame)

    def named_like(self, label_file: str) -> list[str]:
        return self._names.named_like(label_file)

    def referred_to(self, reference: str, label_file: str) -> list[str]:
        return self._names.referred_to(reference, label_file)

    def frame(self, name: str) -> SourceFrame | None:
        return self._frames[name]

    def claim(self, reference: str, label_file: str, place: str) -> SourceFrame | None:
        """The frame that a label file speaks of; from here on it counts as labelled."""
        return self._claim(self.referred_to(reference, label_file), reference, label_file, place)

    def claim_own(self, label_file: str, stated: str | None = None) -> SourceFrame | None:
        """For a file of one frame's labels. People rename in pairs, which leaves `stated` stale."""
        names = self.named_like(label_file)
        if stated and len(names) != 1:
            names = self.referred_to(stated, label_file) or names
        return self._claim(names, stated or label_file, label_file, self.place(label_file))

    def _claim(
        self, names: list[str], reference: str, label_file: str, place: str
    ) -> SourceFrame | None:
        frame = self._frames[names[0]] if names else None
        if not names:
            self.problems.append(
                f"{place}: image '{reference}' is missing. Add it, or remove this."
            )
        elif len(names) > 1:
            self.problems.append(
                f"{place}: '{reference}' could be {names[0]} or {names[1]}. Give its folder too, "
                "or move one away."
            )
        elif frame and frame.labelled_in not in (None, label_file):
            self.problems.append(
                f"{place}: '{reference}' is labelled in {frame.labelled_in} too. Keep one, "
                "or give the label file or folder itself as PATH."
            )
        elif frame:
            frame.labelled_in, frame.boxes = label_file, frame.boxes or []
            return frame
        return None

    def check_size(self, frame: SourceFrame, width: object, height: object, place: str) -> None:
        """LabelImg sometimes writes 0, which says nothing."""
        if not (width and height) or (width, height) == frame.size:
            return
        if frame.orientation > 4 and (height, width) == frame.size:
            frame.labelled_sideways = True
        else:
            self.problems.append(
                f"{place}: labelled at {width}x{height}, but {frame.name} is "
                f"{frame.size[0]}x{frame.size[1]}. Use the images that were labelled."
            )

    def add_box(self, frame: SourceFrame, label: str, xyxy: Sequence[float], place: str) -> None:
        (width, height), name = frame.size, plain_label(label)
        left, top, right, bottom = _upright(xyxy, frame) if frame.labelled_sideways else xyxy
        across, down = _EDGE_SLACK * width, _EDGE_SLACK * height
        is_within = -across <= left <= width + across and -across <= right <= width + across
        is_within &= -down <= top <= height + down and -down <= bottom <= height + down
        left, right = max(left, 0), min(right, width)
        top, bottom = max(top, 0), min(bottom, height)
        if not name:
            fault = f"has the class {label!r}. Give it a plain name."
        elif not is_within:
            fault = (
                f"lies outside the {width}x{height} frame. Check its units and the order of its "
                "numbers."
            )
        elif right <= left or bottom <= top or max(right - left, bottom - top) <= 1:
            fault = (
                "covers no more than a pixel. Check its units and the order of its numbers, or "
                "remove it."
            )
        else:
            assert frame.boxes is not None
            corners = round(left, 2), round(top, 2), round(right, 2), round(bottom, 2)
            frame.boxes.append(Box(name, corners))
            return
        self.problems.append(f"{place}: box ({', '.join(f'{n:g}' for n in xyxy)}) {fault}")


def _check_length(descriptor: int, place: str) -> int:
    if (length := os.fstat(descriptor).st_size) > MAX_FILE_BYTES:
        raise UserError(
            f"{place}: {length:,} bytes is over the limit of {MAX_FILE_BYTES >> 20} MiB for an "
            "image or a label file. Export it in parts, or move it away."
        )
    return length


@lru_cache(maxsize=1024)
def plain_label(label: str) -> str | None:
    name = " ".join(unicodedata.normalize("NFKC", label).split())
    return None if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name) else name


def _upright(xyxy: Sequence[float], frame: SourceFrame) -> tuple[float, float, float, float]:
    """EXIF orientations 5 to 8 swap the axes, then mirror none, one or both."""
    top, left, bottom, right = xyxy
    if frame.orientation in (6, 7):
        left, right = frame.size[0] - right, frame.size[0] - left
    if frame.orientation in (7, 8):
        top, bottom = frame.size[1] - bottom, frame.size[1] - top
    return left, top, right, bottom
