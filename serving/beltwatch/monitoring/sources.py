"""Frames from RTSP cameras, USB cameras and video files."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.newest import Newest
from beltwatch.vision.video import Frame

_RETRY_SECONDS = 1.0

# FFmpeg's and OpenCV's messages would show a URL's password.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _open(source: str, timeout: float = 30) -> cv2.VideoCapture:
    if source.startswith("/dev/"):
        return cv2.VideoCapture(source, cv2.CAP_V4L2)
    waits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC]
    options = [value for wait in waits for value in (wait, round(timeout * 1000))]
    # Each further decoding thread holds a frame back.
    return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])


def first_picture(source: str, timeout: float) -> np.ndarray | None:
    return _open(source, timeout).read()[1]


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
