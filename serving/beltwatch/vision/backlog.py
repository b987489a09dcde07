"""The packets that have arrived from a camera and wait to be decoded."""

import threading
import time
from collections import deque
from dataclasses import dataclass, replace

from beltwatch.vision.video.decoding import Packet
from beltwatch.vision.video.stream import Stream

LONGEST_WAIT = 5.0  # seconds: a shorter backlog is worked through, and a longer one skipped
_LONGEST_WAIT_FOR_KEY = 30.0  # past that, it is emptied though no key frame has come
_MOST_BYTES = 128 * 2**20  # only uncompressed video reaches it


@dataclass(frozen=True)
class Waiting:
    stream: Stream
    packet: Packet
    dropped_before: int = 0


class Backlog:
    """A queue between two threads. It stays short by dropping all before its newest key frame."""

    def __init__(self) -> None:
        self.dropped = 0
        self._queue = deque[Waiting]()
        self._bytes = 0
        self._dropped_since_take = 0
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, waiting: Waiting) -> None:
        with self._changed:
            self._queue.append(waiting)
            self._bytes += waiting.packet.size
            self._trim()
            self._changed.notify()

    def take(self) -> Waiting | None:
        """Waits for one. None once it is closed."""
        with self._changed:
            self._trim()
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            if self._is_closed:
                return None
            waiting = replace(self._pop(), dropped_before=self._dropped_since_take)
            self._dropped_since_take = 0
            return waiting

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _pop(self) -> Waiting:
        waiting = self._queue.popleft()
        self._bytes -= waiting.packet.size
        return waiting

    def _trim(self) -> None:
        if self._exceeds(LONGEST_WAIT):
            keys = [at for at, waiting in enumerate(self._queue) if waiting.packet.is_key]
            self._drop(max(keys, default=0))
        if self._exceeds(_LONGEST_WAIT_FOR_KEY):
            self._drop(len(self._queue))

    def _exceeds(self, seconds: float) -> bool:
        if not self._queue:
            return False
        waited = time.monotonic() - self._queue[0].packet.arrived
        return waited > seconds or self._bytes > _MOST_BYTES

    def _drop(self, count: int) -> None:
        for _ in range(count):
            self._pop()
        self.dropped += count
        self._dropped_since_take += count
