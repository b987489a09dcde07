"""Reads video files, as recorders and FFmpeg write them."""

import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import av

from beltwatch.common.errors import UserError
from beltwatch.vision.clocks import StreamClock
from beltwatch.vision.video.decoding import Decoded, Packet
from beltwatch.vision.video.frame import Frame
from beltwatch.vision.video.stream import Stream, StreamError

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
_MOST_READ_ERRORS = 100  # in a row: past that, nothing more of the file can be read
_LENGTH_SLACK = 1.0  # seconds by which a whole file may fall short of the length it states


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
