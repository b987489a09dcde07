"""An even sample of a video or a folder, small enough to hold in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from beltwatch.commission.scene_maps import FEWEST_FRAMES
from beltwatch.common.errors import UserError
from beltwatch.common.parallel import in_parallel
from beltwatch.common.sampling import spread
from beltwatch.inference.images import (
    IMAGE_SUFFIXES,
    BitDepth,
    decode_image,
    find_images,
    image_size,
    to_jpeg,
)
from beltwatch.monitoring.belt_view import small_grey
from beltwatch.monitoring.heading import WholeFrame
from beltwatch.vision.geometry import Size
from beltwatch.vision.video import Frame, VideoFile

MOST_FRAMES = 400
_LEAST_INTERVAL = 0.06  # seconds between the frames that are looked at: about a site's rate
_STRETCH_SECONDS, _STRETCHES_KEPT = 4, 5


@dataclass(frozen=True)
class Still:
    name: str
    data: bytes
    depth: BitDepth = field(default_factory=BitDepth)

    def decode(self) -> np.ndarray:
        return decode_image(self.data, self.name, depth=self.depth)


@dataclass
class Stretch:
    """A few seconds of video, small and grey."""

    greys: list[tuple[float, np.ndarray]] = field(default_factory=list)  # each with its time
    running: int = 0  # frames in which something travelled


@dataclass(frozen=True)
class Footage:
    stills: list[Still]  # of a video, from the times when its belt ran
    size: Size
    video: VideoFile | None = None
    stretches: list[Stretch] = field(default_factory=list)  # those in which it ran most

    @cached_property
    def mean_frame(self) -> np.ndarray:
        total = np.zeros((*self.size[::-1], 3), np.float32)
        for picture in in_parallel(Still.decode, self.stills):
            total += picture
        return (total / len(self.stills)).round().astype(np.uint8)

    def running_frames(self) -> Iterator[Frame]:
        """As a site would get them, from where the belt runs best."""
        assert self.video
        best = max(stretch.running for stretch in self.stretches)
        start = min(s.greys[0][0] for s in self.stretches if s.running >= 0.7 * best)
        return (frame for frame in _thinned(self.video) if frame.seconds >= start)


def read_footage(path: Path) -> Footage:
    if path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return _read_video(path)
    paths = spread(find_images(path), MOST_FRAMES)
    names_repeat = len({file.stem for file in paths}) < len(paths)
    stills, sizes, depth = [], {}, BitDepth.of(paths, Path.read_bytes)
    for file in paths:
        name = "_".join(file.relative_to(path).parts) if names_repeat else file.name
        stills.append(Still(name, file.read_bytes(), depth))
        sizes[image_size(stills[-1].data, str(file))] = file
    if len(sizes) > 1:
        examples = " and ".join(f"{file} is {w}x{h}" for (w, h), file in list(sizes.items())[:2])
        raise UserError(f"{examples}. Give the frames of one camera only.")
    return Footage(stills, next(iter(sizes)))


def _thinned(video: VideoFile) -> Iterator[Frame]:
    last = -np.inf
    for frame in video:
        if frame.size != video.size:
            raise UserError(
                f"{video.path}: the picture changes its size at {frame.seconds:.0f} s. "
                "Give one unbroken recording."
            )
        if frame.seconds - last >= _LEAST_INTERVAL:
            last = frame.seconds
            yield frame


def _read_video(path: Path) -> Footage:
    video, motion = VideoFile(path), WholeFrame()
    stills: dict[int, tuple[Still, bool]] = {}
    stretches, stride = [Stretch()], 1
    for index, frame in enumerate(_thinned(video)):
        if stretches[-1].greys and frame.seconds - stretches[-1].greys[0][0] >= _STRETCH_SECONDS:
            stretches = [*_best(stretches), Stretch()]
        grey, stretch = small_grey(frame), stretches[-1]
        stretch.greys.append((frame.seconds, grey.astype(np.uint8)))
        is_running = motion.shows_travel(grey, frame.seconds)
        stretch.running += is_running
        if index % stride == 0 and not frame.is_damaged:
            still = Still(f"{path.stem}_{frame.number:06}.jpg", to_jpeg(frame.picture, 95))
            stills[index] = still, is_running
        if len(stills) > MOST_FRAMES:  # containers lie about their length, so thin as it grows
            stride *= 2
            stills = {at: kept for at, kept in stills.items() if at % stride == 0}
    if not stills:
        raise UserError(f"{path}: every frame is damaged. Copy or record it again.")
    # A stopped load would stay in the mean frame, and be taken for a fixture.
    chosen = [still for still, is_running in stills.values() if is_running]
    if len(chosen) < 1.5 * FEWEST_FRAMES:  # the clip is short, or its travel shows only close up
        chosen = [still for still, _ in stills.values()]
    return Footage(chosen, video.size, video, _best(stretches))


def _best(stretches: list[Stretch]) -> list[Stretch]:
    ranked = sorted(stretches, key=lambda stretch: -stretch.running)
    for stretch in ranked[_STRETCHES_KEPT:]:
        stretch.greys = []
    return [stretch for stretch in stretches if stretch.greys]
