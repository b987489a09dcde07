"""Spreads per-frame work over the cores. Decoding and ONNX Runtime both release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(16, len(os.sched_getaffinity(0)))


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Unlike Executor.map, it holds only a few of them at a time."""
    with ThreadPoolExecutor(WORKERS) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 4 * WORKERS:
                yield running.popleft().result()
        yield from (future.result() for future in running)
