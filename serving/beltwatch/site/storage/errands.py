"""Writing that a camera asks for, and must not wait for."""

import logging
import threading
from collections.abc import Callable

from beltwatch.site.storage.faults import cause_of

_log = logging.getLogger(__name__)


class Errands:
    """One at a time, so that none pile up behind a disk that hangs. For one thread's use."""

    def __init__(self, failure: str) -> None:
        self._failure = failure
        self._last = threading.Thread()

    @property
    def is_free(self) -> bool:
        return not self._last.is_alive()

    def start(self, write: Callable[[], None]) -> None:
        self._last = threading.Thread(target=self._run, args=[write], daemon=True)
        self._last.start()

    def _run(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            _log.exception("%s: %s", self._failure, cause_of(error))
