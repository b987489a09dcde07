"""Turns packets into frames, past damage, and accounts for those that are lost."""

import contextlib
import time
from dataclasses import dataclass
from itertools import dropwhile

import av
from av.codec.context import Flags

from beltwatch.vision.video.frame import Frame

_MOST_REORDERED = 32  # packets that a decoder can hold back: 16 frames of two fields
_MOST_UNDECODED = 1000  # packets kept while no frame comes out, to be counted when one does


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
