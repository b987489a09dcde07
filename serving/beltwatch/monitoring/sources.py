"""Frames from RTSP cameras, USB cameras and video files."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.vision.geometry import halved

T = TypeVar("T")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mkv", ".avi", ".mov", ".ts", ".webm", ".wmv", ".flv")
_RETRY_SECONDS = 1.0

# FFmpeg's and OpenCV's messages would show a URL's password.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True)
class Frame:
    picture: np.ndarray
    seconds: float  # on a clock that never runs back: a file's own, or else this machine's
    source_seconds: float  # into the file or the connection
    arrived: float  # Unix time
    _smaller: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def halved(self, shrink: int) -> np.ndarray:
        """Health, the detector and the recordings each want it smaller, and share the work."""
        if shrink < 2:
            return self.picture
        if (steps := shrink.bit_length()) not in self._smaller:
            self._smaller[steps] = halved(self.halved(shrink // 2), 2)
        return self._smaller[steps]


class Newest(Generic[T]):
    """A queue of one: whoever is too slow skips to the newest."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._changed, self._closed = threading.Condition(), False

    def put(self, item: T) -> None:
        with self._changed:
            self._items[:] = [item]
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if self._closed:
                    return
                item = self._items.pop()
            yield item


def _open(source: str, timeout: float = 30) -> cv2.VideoCapture:
    if source.startswith("/dev/"):
        return cv2.VideoCapture(source, cv2.CAP_V4L2)
    waits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC]
    options = [value for wait in waits for value in (wait, round(timeout * 1000))]
    # Each further decoding thread holds a frame back.
    return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])


def check_video(path: Path) -> None:
    if not (path.is_file() and _open(str(path.absolute())).grab()):
        raise UserError(f"{path}: missing, or not a video that can be read. Give an MP4.")


def first_picture(source: str, timeout: float) -> np.ndarray | None:
    return _open(source, timeout).read()[1]


def frame_count(path: Path) -> int:
    """As the container estimates it."""
    return max(1, int(_open(str(path.absolute())).get(cv2.CAP_PROP_FRAME_COUNT)))


def replay(path: Path) -> Iterator[Frame]:
    """Every frame, on the file's own clock."""
    video = _open(str(path.absolute()))
    interval, seconds, count = 1 / (video.get(cv2.CAP_PROP_FPS) or 25), -1.0, 0
    while (picture := video.read()[1]) is not None:
        stamped = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        seconds, count = stamped if stamped > seconds else seconds + interval, count + 1
        yield Frame(picture, seconds, seconds, time.time())
    # A container only estimates its length, so allow for a little.
    if not count or seconds + 1 < 0.9 * video.get(cv2.CAP_PROP_FRAME_COUNT) * interval:
        raise UserError(f"{path}: damaged or cut short after {count} frames. Copy it again.")


class LiveSource:
    """Reads on its own thread, so that no stale frame waits in a buffer, and reconnects."""

    def __init__(self, source: str, timeout: float, max_fps: float) -> None:
        self.source, self.timeout, self.interval = source, timeout, 1 / max_fps
        self.frames, self._stopping = Newest[Frame](), threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)

    def __iter__(self) -> Iterator[Frame]:
        self._reader.start()
        return iter(self.frames)

    def close(self) -> None:
        self._stopping.set()
        self.frames.close()

    def _read(self) -> None:
        is_looped_file = Path(self.source).is_file()
        while not self._stopping.is_set():
            video, opened, due = _open(self.source, self.timeout), time.monotonic(), 0.0
            while not self._stopping.is_set() and video.grab():
                stamped = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if is_looped_file:
                    self._stopping.wait(opened + stamped - time.monotonic())
                now, arrived = time.monotonic(), time.time()
                if now >= due and (picture := video.retrieve()[1]) is not None:
                    due = max(due, now - 2 * self.interval) + self.interval  # frames come unevenly
                    self.frames.put(Frame(picture, now, stamped, arrived))
            video.release()
            if not (is_looped_file and due):
                self._stopping.wait(_RETRY_SECONDS)
