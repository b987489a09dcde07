"""Hands work to a thread that may be too slow for all of it."""

import threading
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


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
