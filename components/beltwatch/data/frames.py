"""The one form that every label format is read into."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from beltwatch.common.names import class_key
from beltwatch.inference.images import BitDepth, decode_image
from beltwatch.vision.geometry import UNIT_SQUARE, Size

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Box:
    label: str
    xyxy: tuple[float, float, float, float]


def usual_spellings(boxes: Iterable[Box]) -> dict[str, str]:
    """By `class_key`: each class, as most of its boxes spell it."""
    counts = Counter(box.label for box in boxes)
    return {class_key(label): label for label, _ in reversed(counts.most_common())}


def respelled(boxes: Iterable[Box], spellings: dict[str, str]) -> list[Box]:
    return [Box(spellings.get(class_key(box.label), box.label), box.xyxy) for box in boxes]


@dataclass(frozen=True, slots=True)
class StoredFrame:
    """`boxes` is None for an unlabelled frame, and empty for a belt known to be clear."""

    camera: str
    name: str
    clip: str
    order: int
    size: Size
    boxes: tuple[Box, ...] | None
    # Where the image's bytes lie in the camera's folder.
    file: str
    offset: int
    length: int
    bits: int | None = None  # its camera's `BitDepth`, once the frame is in a set

    @property
    def xyxy(self) -> np.ndarray:
        return np.array([box.xyxy for box in self.boxes or ()], dtype=np.float64).reshape(-1, 4)

    def read_bytes(self, root: Path) -> bytes:
        with (root / self.camera / self.file).open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)

    def read(self, root: Path) -> np.ndarray:
        name = f"{self.camera}/{self.name}"
        return decode_image(self.read_bytes(root), name, depth=BitDepth(self.bits))


@dataclass(slots=True)
class Record:
    """A stored frame, with what splitting needs to know of it."""

    frame: StoredFrame
    sha256: str
    thumbnail: str  # grey pixels, in hexadecimal
    model_labelled: bool = False
    given_split: SplitName | None = None
    assigned_split: SplitName | None = None  # set once, when the frame first has labels


@dataclass(frozen=True)
class FrameSet:
    """Labelled frames, with the classes and the cameras' belt polygons (0..1) that they need."""

    classes: list[str]
    frames: list[StoredFrame]
    belts: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    @property
    def cameras(self) -> list[str]:
        return sorted({frame.camera for frame in self.frames})

    def polygon(self, frame: StoredFrame) -> np.ndarray:
        return np.array(self.belts.get(frame.camera, UNIT_SQUARE)) * frame.size

    def class_ids(self, frame: StoredFrame) -> np.ndarray:
        return np.array([self.classes.index(box.label) for box in frame.boxes or ()], dtype=int)

    def of_cameras(self, cameras: list[str]) -> "FrameSet":
        frames = [frame for frame in self.frames if frame.camera in cameras]
        return FrameSet(self.classes, frames, self.belts)
