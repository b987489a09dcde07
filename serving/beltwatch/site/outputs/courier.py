"""Carries events to one output, in order, and tries until each has arrived."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from beltwatch.site.events import Event, StatusEvent

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5


class NotDeliveredError(Exception):
    """Its message is shown in the console, so it holds no address and no password."""


class RejectedError(NotDeliveredError):
    """The output works, but does not want this event: the others should not wait for it."""


class Output(ABC):
    name: str
    status_seconds: float | None = None  # how often it also gets the site's status

    @abstractmethod
    def send(self, event: Event) -> None:
        """Returns only once the other side has it."""

    def close(self) -> None:  # noqa: B027
        """Most have nothing to close."""


class Courier(threading.Thread):
    def __init__(
        self,
        output: Output,
        waiting: list[Event],
        on_delivery: Callable[[str, str], None],
        status: Callable[[], StatusEvent],
    ) -> None:
        super().__init__(name=f"courier {output.name}", daemon=True)
        self.output = output
        self.waiting = deque(waiting)
        self.fault = ""
        self._on_delivery = on_delivery
        self._status = status
        self._status_due = 0.0
        self._wake = threading.Event()

    def put(self, event: Event) -> None:
        self.waiting.append(event)
        self._status_due = 0  # an event changes the status
        self._wake.set()

    def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                self._deliver()
            except NotDeliveredError as error:
                self._note(error)
            except Exception as error:  # whatever a library raises, delivery has to go on
                _log.exception("Delivery to %s failed.", self.output.name)
                self.fault = type(error).__name__
            self._wake.wait(_RETRY_SECONDS)

    def finish(self, deadline: float) -> None:
        """What is left waits in the journal for the next start."""
        while self.waiting and time.monotonic() < deadline:
            time.sleep(0.02)
        self.output.close()

    def _note(self, error: NotDeliveredError) -> None:
        self.fault = str(error)
        _log.warning("Not delivered to %s: %s", self.output.name, self.fault, exc_info=error)

    def _deliver(self) -> None:
        for _ in range(len(self.waiting)):
            try:
                self.output.send(self.waiting[0])
            except RejectedError as error:
                self._note(error)
                self.waiting.append(self.waiting[0])
            else:
                self.fault = ""
                self._on_delivery(self.output.name, self.waiting[0].id)
            self.waiting.popleft()
        if self.output.status_seconds and time.monotonic() >= self._status_due:
            self._status_due = time.monotonic() + self.output.status_seconds
            self.output.send(self._status())
            if not self.waiting:
                self.fault = ""
