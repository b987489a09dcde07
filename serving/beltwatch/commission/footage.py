"""An even sample of a video or a folder, small enough to hold in memory."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.common.sampling import spread
from beltwatch.inference.images import (
    IMAGE_SUFFIXES,
    decode_image,
    find_images,
    image_size,
    to_jpeg,
)
from beltwatch.vision.geometry import Size, size_of

MOST_FRAMES = 400
_MOST_PAIRS = 60


@dataclass(frozen=True)
class Still:
    name: str
    data: bytes

    def decode(self) -> np.ndarray:
        return decode_image(self.data, self.name)


@dataclass(frozen=True)
class Footage:
    stills: list[Still]
    size: Size
    # From video only: neighbouring frames, and how many frames come each second.
    pairs: list[tuple[Still, Still]] = field(default_factory=list)
    rate: float | None = None


def read_footage(path: Path) -> Footage:
    if path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return _read_video(path)
    paths = find_images(path)
    paths = spread(paths, MOST_FRAMES)
    names_repeat = len({file.stem for file in paths}) < len(paths)
    stills, sizes = [], {}
    for file in paths:
        name = "_".join(file.relative_to(path).parts) if names_repeat else file.name
        stills.append(Still(name, file.read_bytes()))
        sizes[image_size(stills[-1].data, str(file))] = file
    if len(sizes) > 1:
        examples = " and ".join(f"{file} is {w}x{h}" for (w, h), file in list(sizes.items())[:2])
        raise UserError(f"{examples}. Give the frames of one camera only.")
    return Footage(stills, next(iter(sizes)))


def _read_video(path: Path) -> Footage:
    video = cv2.VideoCapture(str(path.absolute()))
    rate, index, stride = video.get(cv2.CAP_PROP_FPS), 0, 1
    stills: dict[int, Still] = {}
    size = (0, 0)
    # Containers lie about their length, so thin the sample as it grows.
    while video.grab():
        if index % stride < 2:
            _, frame = video.retrieve()
            data = to_jpeg(frame, 95)
            stills[index], size = Still(f"{path.stem}_{index:06}.jpg", data), size_of(frame)
        index += 1
        if index > stride * MOST_FRAMES:
            stride *= 2
            stills = {at: still for at, still in stills.items() if at % stride < 2}
    video.release()
    if not stills:
        raise UserError(f"{path}: not a video that can be read. Give an MP4 or a folder of frames.")
    pairs = [(still, stills[at + 1]) for at, still in stills.items() if at + 1 in stills]
    sampled = [still for at, still in stills.items() if at % stride == 0]
    return Footage(sampled, size, spread(pairs, _MOST_PAIRS), rate or None)
