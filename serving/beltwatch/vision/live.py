"""Frames from network cameras, USB cameras and looped files, as they come."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.vision import connection_faults as faults
from beltwatch.vision.backlog import LONGEST_WAIT, Backlog, Waiting
from beltwatch.vision.clocks import CameraClock, StreamClock
from beltwatch.vision.geometry import Size
from beltwatch.vision.video.cameras import CameraStream, is_usb
from beltwatch.vision.video.decoding import Decoded
from beltwatch.vision.video.files import FileStream
from beltwatch.vision.video.frame import Frame
from beltwatch.vision.video.stream import Stream, StreamError

_RETRY_SECONDS = 1.0
_HURRY_SECONDS = 2.0  # with a backlog this long, a slow consumer gets half the frames it could take
_ROUNDING = 0.002  # of timestamps, which may be whole milliseconds
_WORK_SAMPLES = 5  # their median ignores a frame or two that took long


class _Thinning:
    """Picks frames evenly by stream time: `max_fps` of them, or as many as there is time for.

    A machine that is too slow thus sees the whole belt less often, and not some of it never.
    """

    def __init__(self, max_fps: float) -> None:
        self.work = deque([0.0] * _WORK_SAMPLES, maxlen=_WORK_SAMPLES)  # seconds spent on a frame
        self._least_interval = 1 / max_fps
        self._due = 0.0

    def wants(self, seconds: float, waited: float) -> bool:
        if seconds < self._due - _ROUNDING or waited > LONGEST_WAIT:
            return False
        affordable = statistics.median(self.work) * (1 + waited / _HURRY_SECONDS)
        interval = max(self._least_interval, affordable)
        self._due = max(self._due, seconds - interval / 2) + interval  # frames come unevenly
        return True


class LiveSource:
    """A camera, or a file that is played round and round like one. It reconnects for ever.

    One thread only receives and queues packets. Whoever iterates decodes them, so the burst that
    follows a stall is worked through. What is lost all the same shows as a gap in `seconds`.
    """

    def __init__(
        self,
        address: str,
        timeout: float,
        max_fps: float,
        ca: Path | None = None,
        size: Size | None = None,
    ) -> None:
        self.taken = 0  # frames received
        self.damaged = 0  # lost to damage, or decoded with errors
        self.fault = ""  # why the last connection failed; empty while one works
        self._address, self._timeout, self._ca, self._size = address, timeout, ca, size
        self._is_file = not (is_usb(address) or "://" in address)
        self._backlog = Backlog()
        self._stopping = threading.Event()
        self._too_slow: Stream | None = None  # for the receiving thread to give up

        self._thinning = _Thinning(max_fps)
        self._file_clock = StreamClock()
        self._camera_clock = CameraClock()
        self._stream: Stream | None = None  # that is being decoded
        self._stream_start: float | None = None
        self._number = self._timed_number = -1
        self._passed_over = 0

    @property
    def skipped(self) -> int:
        """Frames that were sound but not handed out: past `max_fps`, or for lack of time."""
        return self._passed_over + self._backlog.dropped

    def __iter__(self) -> Iterator[Frame]:
        threading.Thread(target=self._receive, daemon=True).start()
        with closing(self):
            while waiting := self._backlog.take():
                for frame in self._frames_of(waiting):
                    started = time.monotonic()
                    yield frame
                    self._thinning.work.append(time.monotonic() - started)

    def close(self) -> None:
        """From any thread."""
        self._stopping.set()
        self._backlog.close()

    def sample(self, seconds: float) -> list[Frame]:
        """In place of iterating: the first `seconds`, from one connection. A file is not paced."""
        frames: list[Frame] = []
        deadline = time.monotonic() + seconds + 2 * self._timeout + LONGEST_WAIT
        with closing(self._connection()) as connection:
            for waiting in connection:
                frames += self._frames_of(waiting)
                if frames and frames[-1].seconds >= seconds:
                    return frames
                if time.monotonic() > deadline:
                    raise UserError(faults.TOO_SLOW if frames else faults.UNDECODABLE)
        frames += self._drain()
        if self.fault or not frames:
            raise UserError(self.fault or faults.UNDECODABLE)
        return frames

    def _receive(self) -> None:
        pace = StreamClock()
        pace_start = time.monotonic()
        while not self._stopping.is_set():
            opened, taken = time.monotonic(), self.taken
            pace.restart()
            with closing(self._connection()) as connection:
                for waiting in connection:
                    if self._is_file:
                        self._wait_its_turn(waiting, pace, pace_start)
                    if self._stopping.is_set():
                        return
                    self._backlog.put(waiting)
            if self.fault or self.taken == taken:
                self._stopping.wait(opened + _RETRY_SECONDS - time.monotonic())
                pace_start = time.monotonic() - (pace.seconds or 0)

    def _wait_its_turn(self, waiting: Waiting, pace: StreamClock, start: float) -> None:
        packet = waiting.packet
        if not packet.is_hidden:
            packet.arrived = start + pace.advance(packet.stamp, 1 / waiting.stream.rate)
            self._stopping.wait(packet.arrived - time.monotonic())

    def _connection(self) -> Generator[Waiting, None, None]:
        """One connection's packets, or one lap of a file's. `fault` then says why they ended."""
        try:
            with self._open() as stream:
                for packet in stream.packets():
                    self.taken += not packet.is_hidden
                    self.fault = ""
                    yield Waiting(stream, packet)
                    if stream is self._too_slow:  # a new connection starts at the present
                        raise UserError(faults.TOO_SLOW)
            if not self._is_file:
                self.fault = faults.ENDED
        except StreamError as error:
            self.fault = faults.explain(error, self._address, self._ca, self._timeout)
        except UserError as error:
            self.fault = str(error)
        except Exception as error:  # whatever it is, try again; its text may hold the address
            self.fault = f"reading the camera failed with {type(error).__name__}."

    def _open(self) -> FileStream | CameraStream:
        if self._is_file:
            return FileStream(Path(self._address))
        return CameraStream(self._address, self._timeout, self._ca, self._size)

    def _frames_of(self, waiting: Waiting) -> Iterator[Frame]:
        stream, packet = waiting.stream, waiting.packet
        if stream is not self._stream or waiting.dropped_before:
            yield from self._drain()
        if stream is not self._stream:
            self._stream, self._stream_start = stream, None
            self._file_clock.restart()
            self._camera_clock.restart()
        self._number += waiting.dropped_before
        yield from self._hand_out(stream, stream.decoder.decode(packet))

    def _drain(self) -> Iterator[Frame]:
        if self._stream:
            yield from self._hand_out(self._stream, self._stream.decoder.drain())

    def _hand_out(self, stream: Stream, pictures: list[Decoded]) -> Iterator[Frame]:
        damaged, unused = stream.decoder.take_counts()
        self.damaged += damaged
        self._passed_over += unused
        self._number += unused
        for decoded in pictures:
            self._number += 1 + decoded.lost_before
            seconds, due = self._time(stream, decoded)
            if self._stream_start is None:
                self._stream_start = seconds
            if decoded.arrived - due > self._timeout + LONGEST_WAIT:
                self._too_slow = stream
            now = time.monotonic()
            if self._thinning.wants(seconds, now - decoded.arrived):
                source_seconds = seconds - self._stream_start
                yield decoded.frame(self._number, seconds, source_seconds, max(0, now - due))
            else:
                self._passed_over += 1

    def _time(self, stream: Stream, decoded: Decoded) -> tuple[float, float]:
        """A frame's seconds, and when it was due by time.monotonic()."""
        if self._is_file:
            step = (self._number - self._timed_number) / stream.rate
            self._timed_number = self._number
            return self._file_clock.advance(decoded.stamp, step), decoded.arrived
        stamp = decoded.stamp if stream.has_true_stamps else decoded.arrived
        seconds = self._camera_clock.advance(stamp, decoded.arrived)
        return seconds, self._camera_clock.due(seconds)
