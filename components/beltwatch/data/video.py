"""Takes frames out of a video, under the names that CVAT gives them."""

import math
import re
from collections.abc import Iterable
from pathlib import PurePath

from beltwatch.data.readers.source import Source
from beltwatch.inference.images import to_jpeg
from beltwatch.vision.video import VIDEO_SUFFIXES, VideoFile

_USUAL_FRAMES = 1000


def numbers_labelled(source: Source, label_files: Iterable[str]) -> set[int]:
    texts = (name.encode() + b" " + source.read_bytes(name) for name in label_files)
    return {int(n) for text in texts for n in re.findall(rb"frame_(\d{1,9})", text)}


def one_of_each_name(videos: list[str]) -> list[str]:
    """`day1.dav` beside `day1.mp4` is the same video again, and would give the same names."""
    by_suffix = sorted(videos, key=lambda name: VIDEO_SUFFIXES.index(PurePath(name).suffix.lower()))
    firsts = {PurePath(name).with_suffix(""): name for name in reversed(by_suffix)}
    return [name for name in videos if firsts[PurePath(name).with_suffix("")] == name]


def add_video(source: Source, name: str, every: int | None, labelled: set[int]) -> None:
    """`day1.mp4` gives `day1/frame_000000.jpg` and so on."""
    video = VideoFile(source.root / name)
    step = every or math.ceil(video.estimated_frames / _USUAL_FRAMES)
    folder = PurePath(name).with_suffix("")
    for frame in video:
        if frame.number % step == 0 or frame.number in labelled:
            source.add_image(f"{folder}/frame_{frame.number:06}.jpg", to_jpeg(frame.picture, 95))
    if video.note:
        source.notes.append(f"{source.place(name)}: {video.note}")
    if step > 1:
        source.notes.append(
            f"{source.place(name)}: one frame in {step} was taken, and each that has labels. "
            "--every 1 takes them all."
        )
