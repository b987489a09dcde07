"""Keeps a flood of requests from using up the memory, or from making every answer stale."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from starlette.requests import Request

T = TypeVar("T")
MAX_BODY_BYTES, MAX_HELD_BYTES = 32 * 2**20, 256 * 2**20
MAX_AT_ONCE, MAX_PER_SECOND = 128, 2000
MAX_UPLOAD_SECONDS, MAX_WAIT_SECONDS = 30, 5


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Admission:
    """Used from one event loop. A decoded frame is large, so only `cores` are worked on at once."""

    def __init__(self, cores: int) -> None:
        self._threads = ThreadPoolExecutor(cores)
        self._at_once = self._held_bytes = self._second = self._in_second = 0

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        second = int(time.monotonic())
        self._in_second, self._second = 1 + self._in_second * (second == self._second), second
        if self._at_once >= MAX_AT_ONCE or self._in_second > MAX_PER_SECOND:
            raise RefusedError(
                429,
                f"Over {MAX_AT_ONCE} requests at once, or {MAX_PER_SECOND} a second. Send fewer.",
            )
        chunks, length, stated = [], 0, int(request.headers.get("content-length", 0))
        self._at_once += 1
        try:
            self._check(stated)
            async with asyncio.timeout(MAX_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    chunks.append(chunk)
                    length, self._held_bytes = length + len(chunk), self._held_bytes + len(chunk)
                    self._check(length)
            chunks[:] = [b"".join(chunks)]
            yield chunks[0]
        except TimeoutError:
            raise RefusedError(
                408, f"The body took over {MAX_UPLOAD_SECONDS} s to arrive."
            ) from None
        finally:
            self._at_once, self._held_bytes = self._at_once - 1, self._held_bytes - length

    async def run(self, work: Callable[[], T]) -> T:
        due = time.monotonic() + MAX_WAIT_SECONDS

        def unless_stale() -> T:
            if time.monotonic() > due:
                raise RefusedError(503, f"Busy for over {MAX_WAIT_SECONDS} s. Send fewer frames.")
            return work()

        return await asyncio.get_running_loop().run_in_executor(self._threads, unless_stale)

    def _check(self, length: int) -> None:
        if length > MAX_BODY_BYTES:
            raise RefusedError(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send one frame.")
        if self._held_bytes > MAX_HELD_BYTES:
            raise RefusedError(503, "Too many large frames are waiting. Send fewer at once.")
