"""Reads and writes video. All use of FFmpeg, through PyAV, is here."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import cv2
import numpy as np
from av.codec.context import Flags
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from beltwatch.common.errors import UserError
from beltwatch.common.writing import whole_file
from beltwatch.vision.clocks import StreamClock
from beltwatch.vision.geometry import Size, halved, size_of

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mkv", ".avi", ".mov", ".ts", ".webm", ".wmv", ".flv"),
    *(".3gp", ".asf", ".dav", ".ifv", ".m2ts", ".mts", ".mpeg", ".mpg", ".mxf", ".ogv", ".ps"),
    *(".vob", ".264", ".h264", ".265", ".h265", ".hevc", ".mjpeg", ".mjpg"),
)
# Formats that hold their own video. A playlist would make FFmpeg open whatever it names.
_FILE_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,dhav,ifv,mxf,ogg,nut,ivf,dv,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe"
)
_USUAL_RATE = 25.0  # for a stream that states none
_MOST_READ_ERRORS = 100  # in a row: past that, nothing more of the file can be read
_MOST_REORDERED = 32  # packets that a decoder can hold back: 16 frames of two fields
_LENGTH_SLACK = 1.0  # seconds by which a whole file may fall short of the length it states
_KEY_FRAME_SECONDS = 2
_TICKS = 90_000  # a second, in written files

av.logging.set_level(None)  # FFmpeg's messages would show a camera's password


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.converter = VideoReformatter()  # slow to set up, and not safe to share


_per_thread = _PerThread()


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
        stored = _per_thread.converter.reformat(self.pixels, format="bgr24", threads=1)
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


@dataclass(eq=False)
class Packet:
    """One frame, still compressed."""

    data: av.Packet
    index: int  # in the order of arrival
    arrived: float  # by time.monotonic()
    has_failed: bool = False

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def is_key(self) -> bool:
        return self.data.is_keyframe

    @property
    def is_hidden(self) -> bool:
        """An edit list cuts it out, but the frames that are shown build on it."""
        return self.data.is_discard

    @property
    def stamp(self) -> float | None:
        """When it is to be decoded."""
        return None if self.data.dts is None else float(self.data.dts * self.data.time_base)


@dataclass(frozen=True)
class Decoded:
    planes: av.VideoFrame
    stamp: float | None
    arrived: float  # by time.monotonic()
    lost_before: int  # frames since the last one that could not be decoded
    is_damaged: bool

    def frame(self, number: int, seconds: float, source_seconds: float, delay: float = 0) -> Frame:
        arrived = time.time() - (time.monotonic() - self.arrived)
        return Frame(self.planes, seconds, source_seconds, arrived, number, delay, self.is_damaged)


class Decoder:
    """Goes on past damage, and accounts for each frame that it loses. It outlives its stream."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.damaged = 0  # frames lost, or decoded with errors
        self._tick = float(stream.time_base or 0)
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # each further thread holds a frame back
        self._codec.flags |= Flags.output_corrupt | Flags.copy_opaque
        self._inside: list[Packet] = []  # sent in, and not yet come out
        self._has_begun = False
        self._is_spoiled = False  # until the next key frame

    def decode(self, packet: Packet) -> list[Decoded]:
        packet.data.opaque = (packet.index, packet.arrived)
        if not packet.is_hidden:
            self._inside.append(packet)
        try:
            frames = self._codec.decode(packet.data)
        except av.FFmpegError:
            packet.has_failed = True
            frames = []
        decoded = self._account_for(frames)
        if len(self._inside) > _MOST_REORDERED and not self._has_begun:
            self.damaged += self._inside.pop(0).has_failed
        return decoded

    def drain(self) -> list[Decoded]:
        """The frames that it holds back. It then starts afresh, at a key frame."""
        decoded = []
        with contextlib.suppress(av.FFmpegError):
            decoded = self._account_for(self._codec.decode(None))
            self._codec.flush_buffers()
        self.damaged += sum(packet.has_failed for packet in self._inside)
        self._inside = []
        self._has_begun = False
        return decoded

    def _account_for(self, frames: list[av.VideoFrame]) -> list[Decoded]:
        decoded = []
        for planes in frames:
            # A stream that is joined between two key frames starts with rubbish.
            if planes.is_corrupt and not planes.key_frame and not self._has_begun:
                continue
            assert isinstance(planes.opaque, tuple)
            index, arrived = planes.opaque
            lost = self._lost_before(planes, index)
            has_errors = planes.is_corrupt or bool(planes.decode_error_flags)
            self.damaged += lost + has_errors
            if planes.key_frame:
                self._is_spoiled = has_errors
            elif lost or has_errors:
                self._is_spoiled = True
            self._has_begun = True
            ticks = planes.best_effort_timestamp
            stamp = None if ticks is None else ticks * self._tick
            decoded.append(Decoded(planes, stamp, arrived, lost, self._is_spoiled))
        return decoded

    def _lost_before(self, planes: av.VideoFrame, index: int) -> int:
        """Takes this frame's packet off the list, and those that should have come out first."""
        others = [packet for packet in self._inside if packet.index != index]
        passed = [packet for packet in others if self._is_passed(packet, planes, index)]
        self._inside = [packet for packet in others if packet not in passed]
        if not self._has_begun:
            return sum(packet.has_failed and packet.is_key for packet in passed)
        # These two may drop a frame without an error. Elsewhere a packet need not be a frame.
        if self._codec.name in ("h264", "hevc") and not planes.interlaced_frame:
            return len(passed)
        return sum(packet.has_failed for packet in passed)

    def _is_passed(self, packet: Packet, planes: av.VideoFrame, index: int) -> bool:
        if not self._codec.has_b_frames or packet.index < index - _MOST_REORDERED:
            return packet.index < index
        if packet.data.pts is None or planes.pts is None:
            return packet.has_failed and packet.index < index
        is_after_reset = packet.index > index and packet.is_key
        return packet.data.pts < planes.pts and packet.has_failed and not is_after_reset


class Stream(contextlib.AbstractContextManager):
    """The video of an open file or connection."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        cover = av.stream.Disposition.attached_pic
        videos = [video for video in container.streams.video if not video.disposition & cover]
        if not videos or videos[0].codec_context is None:
            container.close()
            raise UserError("it holds no video that can be decoded. Choose H.264 or H.265.")
        self._video = videos[0]
        self.rate = self._stated_rate()
        self.decoder = Decoder(self._video)

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def _stated_rate(self) -> float:
        video = self._video
        if self._container.format.flags & av.format.Flags.no_timestamps.value:
            return float(video.codec_context.framerate or _USUAL_RATE)
        if "mov" in self._container.format.name:  # it lists every frame, so its average is true
            return float(video.average_rate or video.guessed_rate or _USUAL_RATE)
        return float(video.guessed_rate or video.average_rate or _USUAL_RATE)


class FileStream(Stream):
    def __init__(self, path: Path) -> None:
        try:
            if not path.is_file():
                raise _unreadable(path)
            options = {"format_whitelist": _FILE_FORMATS, "protocol_whitelist": "file"}
            container = av.open(f"file:{path.absolute()}", "r", container_options=options)
        except PermissionError:
            raise UserError(f"{path}: this user may not read it. Change its permissions.") from None
        except av.FFmpegError:
            raise _unreadable(path) from None
        try:
            super().__init__(container)
        except UserError:
            raise _unreadable(path) from None
        self._reached = 0.0  # the latest end of any packet, the sound's too
        self._is_stuck = False

    def packets(self) -> Iterator[Packet]:
        index = errors = 0
        while errors < _MOST_READ_ERRORS:
            try:
                for data in self._container.demux():
                    if not data.size:
                        continue
                    errors = 0
                    end = (data.pts or data.dts or 0) + (data.duration or 0)
                    self._reached = max(self._reached, float(end * data.time_base))
                    if data.stream_index == self._video.index:
                        yield Packet(data, index, time.monotonic())
                        index += 1
                return
            except av.FFmpegError:
                errors += 1
        self._is_stuck = True

    def estimate_frames(self) -> int:
        """It may read the packets, to count them."""
        if self._video.duration and self._video.time_base:
            return round(float(self._video.duration * self._video.time_base) * self.rate)
        return sum(1 for _ in self.packets())

    def is_cut_short(self) -> bool:
        """Once the packets are read. A format that states no length cannot tell."""
        container, video = self._container, self._video
        kind = container.format.name.partition(",")[0]
        if self._is_stuck:
            return True
        if kind == "mov":
            end = max((entry.pos + entry.size for entry in video.index_entries), default=0)
            return end > (container.size or end)
        stated = 0.0
        if kind == "avi" and container.duration_estimation_method == "stream":
            stated = video.frames * float(video.time_base or 0)
        elif kind in ("matroska", "flv") and container.duration_estimation_method == "stream":
            stated = (container.duration or 0) / av.time_base
        return stated > self._reached + _LENGTH_SLACK


def _unreadable(path: Path) -> UserError:
    return UserError(
        f"{path}: missing, or not a video that can be read. Copy it again, or export it as an MP4."
    )


class VideoFile:
    """Every frame of a file, on its own clock. Each keeps its size, should that change midway.

    video = VideoFile(Path("belt.mp4"))
    brightness = [frame.picture.mean() for frame in video]
    print(video.note)
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = 0  # frames, in the last reading
        with FileStream(path) as stream:
            self.rate = stream.rate
        self.size = next(iter(self)).size

    @cached_property
    def estimated_frames(self) -> int:
        with FileStream(self.path) as stream:
            return max(1, stream.estimate_frames())

    @property
    def note(self) -> str:
        """What users should be told once it is read, to follow its name. Empty if all was well."""
        if not self.damaged:
            return ""
        frames = "1 frame is" if self.damaged == 1 else f"{self.damaged} frames are"
        return f"{frames} damaged. The rest were read, and may be smeared until the next key frame."

    def __iter__(self) -> Iterator[Frame]:
        clock = StreamClock()
        number = -1
        with FileStream(self.path) as stream:
            for decoded in self._decode(stream):
                number += 1 + decoded.lost_before
                seconds = clock.advance(decoded.stamp, (1 + decoded.lost_before) / stream.rate)
                self.damaged = stream.decoder.damaged
                yield decoded.frame(number, seconds, seconds)
            self.damaged = stream.decoder.damaged
            if stream.is_cut_short():
                raise UserError(f"{self.path}: cut short after {number + 1} frames. Copy it again.")
        if number < 0:
            raise _unreadable(self.path)

    @staticmethod
    def _decode(stream: FileStream) -> Iterator[Decoded]:
        for packet in stream.packets():
            yield from stream.decoder.decode(packet)
        yield from stream.decoder.drain()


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
        if size_of(picture) != (stream.width, stream.height):
            picture = cv2.resize(picture, (stream.width, stream.height))
        planes = _per_thread.converter.reformat(
            av.VideoFrame.from_ndarray(picture, format="bgr24"),
            format=stream.pix_fmt,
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
        stream.width, stream.height = size
        # Colour at half size needs even sides.
        stream.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        stream.codec_context.time_base = Fraction(1, _TICKS)
        stream.codec_context.thread_count = 1  # so that every machine writes the same frames
        return stream

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._stream is None:
            raise UserError(f"{self.path}: there is no frame to write.")
        if kind is None and self._stream:
            self._container.mux(self._stream.encode(None))
