"""Carries events to one output, and tries until each has arrived."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from beltwatch.site.events import Event, StatusEvent
from beltwatch.site.outputs.outbox import Outbox

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5
_LOSS_SHOWN_SECONDS = 86400


class NotDeliveredError(Exception):
    """Its message is shown in the console, so it holds no address and no password."""

    def __init__(self, message: str, asked_pause: float = 0) -> None:
        super().__init__(message)
        self.asked_pause = asked_pause  # the seconds for which the other side wants no repeat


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
        on_done: Callable[[str, str], None],
        status: Callable[[], StatusEvent],
    ) -> None:
        super().__init__(name=f"courier {output.name}", daemon=True)
        self.output = output
        self.waiting = Outbox(waiting)
        self._on_done = on_done
        self._status = status
        self._status_due = 0.0
        self._wake = threading.Event()
        self._has_finished = False
        self._failure = ""  # of the last try
        self._rejection = ""  # the last one of an event
        self._given_up = 0
        self._last_given_up = -math.inf

    @property
    def fault(self) -> str:
        """A later success hides neither an event that is still rejected nor one given up."""
        faults = [self._failure or (self._rejection if self.waiting.has_rejected else "")]
        if time.monotonic() - self._last_given_up < _LOSS_SHOWN_SECONDS:
            faults.append(f"{self._given_up} given up")
        return ", ".join(filter(None, faults))

    def put(self, event: Event) -> None:
        self.waiting.put(event)
        self._status_due = 0  # an event changes the status
        self._wake.set()

    def run(self) -> None:
        while not self._has_finished:
            self._wake.clear()
            try:
                while self._send_one():
                    pass
            except NotDeliveredError as error:
                self._note(error)
                time.sleep(error.asked_pause)
            except Exception as error:  # whatever a library raises, delivery has to go on
                _log.exception("Delivery to %s failed.", self.output.name)
                self._failure = type(error).__name__
            self._wake.wait(_RETRY_SECONDS)

    def finish(self, deadline: float) -> None:
        """What is left waits in the journal for the next start."""
        while self.waiting.has_untried and time.monotonic() < deadline:
            time.sleep(0.02)
        self._has_finished = True
        self.output.close()

    def _send_one(self) -> bool:
        """Returns whether anything was due. New events come first, and repeats last."""
        now = time.monotonic()
        if self.output.status_seconds and now >= self._status_due and not self.waiting.has_untried:
            self._status_due = now + self.output.status_seconds
            self._send_status()
        elif event := self.waiting.next(now):
            self._send_event(event)
        else:
            return False
        return True

    def _send_status(self) -> None:
        try:
            self.output.send(self._status())
        except RejectedError as error:
            self._note(error)
        else:
            self._failure = ""

    def _send_event(self, event: Event) -> None:
        try:
            self.output.send(event)
        except RejectedError as error:
            self._note(error)
            self._rejection = str(error)
            if not self.waiting.reject(event, time.monotonic(), error.asked_pause):
                self._give_up(event)
            return
        self._failure = ""
        self._status_due = 0  # so that a late event is not the last word
        self._on_done(self.output.name, event.id)
        self.waiting.confirm(event)

    def _give_up(self, event: Event) -> None:
        _log.error(
            "Gave up on the %s event %s of %s, which %s keeps rejecting: %s. It is in the history.",
            *(event.type, event.id, event.time, self.output.name, self._rejection),
        )
        self._given_up += 1
        self._last_given_up = time.monotonic()
        self._on_done(self.output.name, event.id)

    def _note(self, error: NotDeliveredError) -> None:
        self._failure = str(error)
        _log.warning("Not delivered to %s: %s", self.output.name, self._failure, exc_info=error)
