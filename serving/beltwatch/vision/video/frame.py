"""One frame of a video, with its place in time."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from beltwatch.vision.geometry import Size, halved, size_of


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.converter = VideoReformatter()  # slow to set up, and not safe to share


per_thread = _PerThread()


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: np.ndarray | av.VideoFrame  # a BGR picture, or the decoder's planes
    seconds: float = 0.0  # by the stream's own timestamps: from 0, and never running back
    source_seconds: float = 0.0  # into the file or the connection
    arrived: float = 0.0  # Unix time
    number: int = 0  # in the stream, counting skipped and damaged frames too
    delay: float = 0.0  # seconds behind real time when it was handed out
    is_damaged: bool = False  # errors are concealed in it, or in a frame that it builds on
    _smaller: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def picture(self) -> np.ndarray:
        """BGR and upright. A frame that nobody looks at is never converted."""
        if isinstance(self.pixels, np.ndarray):
            return self.pixels
        stored = per_thread.converter.reformat(self.pixels, format="bgr24", threads=1)
        return np.ascontiguousarray(np.rot90(stored.to_ndarray(), _quarter_turns(self.pixels)))

    @property
    def size(self) -> Size:
        if isinstance(self.pixels, np.ndarray):
            return size_of(self.pixels)
        width, height = self.pixels.width, self.pixels.height
        return (height, width) if _quarter_turns(self.pixels) % 2 else (width, height)

    def halved(self, shrink: int) -> np.ndarray:
        """Health, the detector and the recordings each want it smaller, and share the work."""
        if shrink < 2:
            return self.picture
        if (steps := shrink.bit_length()) not in self._smaller:
            self._smaller[steps] = halved(self.halved(shrink // 2), 2)
        return self._smaller[steps]


def _quarter_turns(planes: av.VideoFrame) -> int:
    """Anticlockwise, to stand it upright."""
    return round(planes.rotation / 90) % 4
