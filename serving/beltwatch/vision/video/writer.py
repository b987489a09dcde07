"""Writes video files."""

import contextlib
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace

from beltwatch.common.errors import UserError
from beltwatch.common.writing import whole_file
from beltwatch.vision.clocks import StreamClock
from beltwatch.vision.geometry import Size, size_of
from beltwatch.vision.video.frame import per_thread

_KEY_FRAME_SECONDS = 2
_TICKS = 90_000  # a second, in written files


class VideoWriter:
    """An H.264 MP4 as a camera sends it. The file appears whole, or not at all.

    with VideoWriter(Path("belt.mp4"), rate=25) as video:
        video.write(picture)
    """

    def __init__(self, path: Path, rate: float, crf: int = 20) -> None:
        self.path, self.rate, self.crf = path, rate, crf
        self._stream: av.VideoStream | None = None
        self._clock = StreamClock()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(whole_file(self.path))
            self._container = stack.enter_context(av.open(file, "w", format="mp4"))
            stack.push(self._finish)
            self._closing = stack.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._closing.__exit__(kind, error, traceback)

    def write(self, picture: np.ndarray, seconds: float | None = None) -> None:
        """A BGR picture, scaled to the first one's size. The file's time starts at the first."""
        stream = self._stream = self._stream or self._start(size_of(picture))
        codec = stream.codec_context
        if size_of(picture) != (codec.width, codec.height):
            picture = cv2.resize(picture, (codec.width, codec.height))
        planes = per_thread.converter.reformat(
            av.VideoFrame.from_ndarray(picture, format="bgr24"),
            format=codec.pix_fmt,
            dst_colorspace=Colorspace.ITU601,
            threads=1,
        )
        planes.time_base = Fraction(1, _TICKS)
        planes.pts = round(self._clock.advance(seconds, 1 / self.rate) * _TICKS)
        planes.duration = round(_TICKS / self.rate)
        self._container.mux(stream.encode(planes))

    def _start(self, size: Size) -> av.VideoStream:
        key_frames = max(1, round(_KEY_FRAME_SECONDS * self.rate))
        options = {
            "preset": "superfast",
            "crf": str(self.crf),
            "x264-params": f"bframes=0:scenecut=0:keyint={key_frames}:colormatrix=smpte170m",
        }
        rate = Fraction(self.rate).limit_denominator(1001)
        stream = self._container.add_stream("libx264", rate, options)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = size
        # Colour at half size needs even sides.
        codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        codec.time_base = Fraction(1, _TICKS)
        codec.thread_count = 1  # so that every machine writes the same frames
        return stream

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._stream is None:
            raise UserError(f"{self.path}: there is no frame to write.")
        if kind is None and self._stream:
            self._container.mux(self._stream.encode(None))
