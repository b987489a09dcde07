"""Reads and writes video. All use of FFmpeg, through PyAV, is here."""

import contextlib
import errno
import ssl
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import dropwhile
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
_MOST_UNDECODED = 1000  # packets kept while no frame comes out, to be counted when one does
_LENGTH_SLACK = 1.0  # seconds by which a whole file may fall short of the length it states
_USB_SIZE = (640, 480)  # unless one is given: every such camera has it
_STATUSES = {
    av.HTTPBadRequestError: 400,
    av.HTTPUnauthorizedError: 401,
    av.HTTPForbiddenError: 403,
    av.HTTPNotFoundError: 404,
    av.error.HTTPTooManyRequestsError: 429,
    av.HTTPOtherClientError: 400,
    av.HTTPServerError: 500,
}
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
    shown_at: int | None = None  # in the stream's ticks; the decoder sets this and the next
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
        self._tick = float(stream.time_base or 0)
        # These store only when a frame is to be decoded, and FFmpeg guesses when it is shown.
        self._has_show_times = stream.container.format.name not in ("avi", "asf")
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # each further thread holds a frame back
        self._codec.flags |= Flags.output_corrupt
        self._inside: dict[int, Packet] = {}  # sent in, and not yet come out
        self._damaged = self._unused = 0
        self._has_begun = False
        self._is_spoiled = False  # until the next key frame

    def decode(self, packet: Packet) -> list[Decoded]:
        # The timestamp is what a frame inherits from its packet, so it carries the index through.
        # PyAV's `opaque` is meant for that, but swallows any exception in flight when it is freed.
        packet.shown_at = packet.data.pts if self._has_show_times else None
        packet.data.pts = packet.index
        if not packet.is_hidden:
            self._inside[packet.index] = packet
        if len(self._inside) > _MOST_UNDECODED:
            del self._inside[min(self._inside)]
            self._damaged += 1
        try:
            return self._account_for(self._codec.decode(packet.data))
        except av.FFmpegError:
            packet.has_failed = True
            return []

    def drain(self) -> list[Decoded]:
        """The frames that it holds back. It then starts afresh, at a key frame."""
        decoded = []
        with contextlib.suppress(av.FFmpegError):
            decoded = self._account_for(self._codec.decode(None))
        if self._codec.is_open:
            self._codec.flush_buffers()
        self._write_off(list(self._inside.values()), may_be_no_frames=True)
        self._has_begun = False
        return decoded

    def take_counts(self) -> tuple[int, int]:
        """Since the last call: frames lost or flawed, and sound packets that gave no frame."""
        counts = self._damaged, self._unused
        self._damaged = self._unused = 0
        return counts

    def _account_for(self, frames: list[av.VideoFrame]) -> list[Decoded]:
        decoded = []
        for planes in frames:
            # A stream that is joined between two key frames starts with rubbish.
            is_rubbish = planes.is_corrupt and not (planes.key_frame or self._has_begun)
            if is_rubbish or planes.pts not in self._inside:
                continue
            packet = self._inside.pop(planes.pts)
            lost = self._write_off(self._passed_by(packet), planes.interlaced_frame)  # a field
            has_errors = planes.is_corrupt or bool(planes.decode_error_flags)
            self._damaged += has_errors
            if planes.key_frame:
                self._is_spoiled = has_errors
            elif lost or has_errors:
                self._is_spoiled = True
            self._has_begun = True
            ticks = packet.shown_at if self._has_show_times else planes.dts
            stamp = None if ticks is None else ticks * self._tick
            decoded.append(Decoded(planes, stamp, packet.arrived, lost, self._is_spoiled))
        return decoded

    def _passed_by(self, shown: Packet) -> list[Packet]:
        """The packets whose frames should have come out before this one's."""
        reordered = _MOST_REORDERED if self._codec.has_b_frames else 0
        passed = []
        for packet in self._inside.values():
            if packet.index > shown.index and packet.is_key:
                break  # timestamps may start again from there
            if packet.index < shown.index - reordered:
                is_passed = True
            elif packet.shown_at is None or shown.shown_at is None:
                is_passed = packet.index < shown.index and (packet.has_failed or shown.is_key)
            else:
                is_passed = packet.shown_at < shown.shown_at
            if is_passed:
                passed.append(packet)
        return passed

    def _write_off(self, packets: list[Packet], may_be_no_frames: bool = False) -> int:
        """Of packets that gave no frame, how many should have."""
        if not self._has_begun:
            lost = len(list(dropwhile(self._is_lead_in, packets)))
        elif self._codec.name in ("h264", "hevc") and not may_be_no_frames:
            lost = len(packets)  # these two may drop a frame without an error
        else:
            lost = sum(packet.has_failed for packet in packets)  # a packet need not be a frame
        for packet in packets:
            del self._inside[packet.index]
        self._damaged += lost
        self._unused += len(packets) - lost
        return lost

    def _is_lead_in(self, packet: Packet) -> bool:
        """Before the first key frame. With no headers yet, even a sound packet fails."""
        return not (packet.is_key or (packet.has_failed and self._codec.extradata))


class StreamError(Exception):
    """A stream failed. It holds codes alone, since FFmpeg's own error holds the address."""

    def __init__(self, code: int, status: int = 0) -> None:
        self.code = code  # an errno
        self.status = status  # of HTTP or RTSP, if the camera answered with one


class Stream:
    """The video of an open file or connection."""

    has_true_stamps = True

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        cover = av.stream.Disposition.attached_pic
        videos = [video for video in container.streams.video if not video.disposition & cover]
        if not videos or videos[0].codec_context is None:
            container.close()
            raise StreamError(errno.ENODATA)
        self._video = videos[0]
        self.rate = self._stated_rate()
        self.decoder = Decoder(self._video)

    def __enter__(self) -> Self:
        return self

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
        except StreamError:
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


def is_usb(address: str) -> bool:
    return address.startswith("/dev/")


class CameraStream(Stream):
    """One connection to a network or USB camera. Whatever fails raises a StreamError."""

    def __init__(self, address: str, timeout: float, ca: Path | None, size: Size | None) -> None:
        self._timeout = timeout
        self._is_usb = is_usb(address)
        self._heard = time.monotonic()
        try:
            if self._is_usb:
                container = _open_usb(address, timeout, size)
            else:
                options = _network_options(address, ca)
                container = av.open(address, "r", container_options=options, timeout=timeout)
        except av.FFmpegError as error:
            raise self._failure(error) from None
        super().__init__(container)
        # FFmpeg makes up 25 a second for pictures that come without timestamps.
        is_bare = container.format.flags & av.format.Flags.no_timestamps.value
        self.has_true_stamps = not (self._is_usb or is_bare or "jpeg" in container.format.name)

    def packets(self) -> Iterator[Packet]:
        self._heard = time.monotonic()
        try:
            for index, data in enumerate(self._container.demux(self._video)):
                if data.size:
                    self._heard = time.monotonic()
                    yield Packet(_copied(data) if self._is_usb else data, index, self._heard)
        except av.FFmpegError as error:
            raise self._failure(error) from None
        if self._has_timed_out():
            raise StreamError(errno.ETIMEDOUT)

    def _has_timed_out(self) -> bool:
        """RTSP and TLS report a timeout as bad data, or as the stream's end."""
        return time.monotonic() - self._heard >= self._timeout

    def _failure(self, error: av.FFmpegError) -> StreamError:
        if status := _STATUSES.get(type(error)):
            return StreamError(errno.EPROTO, status)
        if self._has_timed_out():
            return StreamError(errno.ETIMEDOUT)
        return StreamError(errno.EPIPE if isinstance(error, EOFError) else error.errno or 0)


def _network_options(address: str, ca: Path | None) -> dict[str, str]:
    """Packets wait while FFmpeg studies a stream, so it gets as little time as it needs."""
    options = {"analyzeduration": "500000"}
    if address.startswith("rtsp"):  # which describes its streams itself
        options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "probesize": "32"}
    if address.startswith(("rtsps:", "https:")):
        options["tls_verify"] = "1"
        # PyAV's own TLS library looks for the system's authorities only where Red Hat keeps them.
        if trusted := ca or ssl.get_default_verify_paths().cafile:
            options["ca_file"] = str(trusted)
    return options


def _open_usb(device: str, timeout: float, size: Size | None) -> InputContainer:
    width, height = size or _USB_SIZE
    options = {"video_size": f"{width}x{height}"}
    if size:  # uncompressed, USB carries only a few large frames a second
        with contextlib.suppress(av.error.ArgumentError):
            compressed = options | {"input_format": "mjpeg"}
            return av.open(device, "r", "v4l2", container_options=compressed, timeout=timeout)
    return av.open(device, "r", "v4l2", container_options=options, timeout=timeout)


def _copied(data: av.Packet) -> av.Packet:
    """A USB camera only lends its buffers, and they are gone once it is closed."""
    copy: av.Packet = av.Packet(data.size)
    copy.update(data)
    copy.is_keyframe = data.is_keyframe
    return copy


class VideoFile:
    """Every frame of a file, on its own clock. Each keeps its size, should that change midway.

    video = VideoFile(Path("belt.mp4"))
    brightness = [frame.picture.mean() for frame in video]
    print(video.note)
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = 0  # frames, once it has been read to its end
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
                for _ in range(decoded.lost_before):
                    clock.advance(None, 1 / stream.rate)
                number += 1 + decoded.lost_before
                seconds = clock.advance(decoded.stamp, 1 / stream.rate)
                yield decoded.frame(number, seconds, seconds)
            self.damaged, _ = stream.decoder.take_counts()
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
        codec = stream.codec_context
        if size_of(picture) != (codec.width, codec.height):
            picture = cv2.resize(picture, (codec.width, codec.height))
        planes = _per_thread.converter.reformat(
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
