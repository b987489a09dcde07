"""A stage works in a child process, so that it is never left behind and its death is explained."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from beltwatch.common.errors import ERROR_PREFIX, UserError
from beltwatch.processes.programs import OWNER

_KILLED = 128 + signal.SIGKILL
_LEAST_FREE_BYTES = 20 * 10**6
_LESS_MEMORY = "In params.yaml, give the candidate a smaller `batch`, `view` or `backbone`."
_NO_MEMORY = ("out of memory", "allocate memory", "insufficient memory", "bad_alloc")
_NO_ROOM = ("no space left", "disk is full", "disk quota")


def supervise(title: str) -> None:
    """Returns in the child. The parent stays until the child, DVC or the flow ends."""
    ancestors = psutil.Process().parents()
    owners = [p for p in ancestors if str(p.pid) == os.environ.get(OWNER)]
    if os.environ.get(OWNER) and not owners:
        sys.exit(_KILLED)
    if "DVC_STAGE" in os.environ:  # DVC, and the shell that it may have put between
        owners += ancestors[: 2 if "-c" in ancestors[0].cmdline()[1:4] else 1]
    lifeline, held = os.pipe()
    if not (child := os.fork()):
        os.close(held)
        threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
        return
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child too
    threading.Thread(target=_end_with_any, args=(owners,), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        cause = f"If memory ran out: {_LESS_MEMORY} " * (status == -signal.SIGKILL)
        message = (
            f"{title} was ended by {signal.Signals(-status).name}. {cause}Run it again to resume."
        )
        print(ERROR_PREFIX + message, file=sys.stderr, flush=True)
    os._exit(128 - status if status < 0 else status)


def _end_with(lifeline: int) -> None:
    os.read(lifeline, 1)  # returns when the parent is gone, however it went
    os._exit(_KILLED)


def _end_with_any(owners: list[psutil.Process]) -> None:
    with suppress(psutil.NoSuchProcess):
        while all(owner.is_running() and owner.status() != "zombie" for owner in owners):
            threading.Event().wait(0.5)
    os._exit(_KILLED)


@contextmanager
def explained(title: str, folder: Path) -> Iterator[None]:
    """Each library has its own way to say that the machine ran out of something."""
    try:
        yield
    except Exception as error:
        text = f"{error} {error.__context__}".lower()
        places = [folder, Path(tempfile.gettempdir())]
        full = [place for place in places if shutil.disk_usage(place).free < _LEAST_FREE_BYTES]
        if full or any(words in text for words in _NO_ROOM):
            raise UserError(
                f"{title}: the disk is full at {(full or places)[0]}. Make room, for example with "
                "`dvc gc --workspace`, and run it again to resume."
            ) from None
        if isinstance(error, MemoryError) or any(words in text for words in _NO_MEMORY):
            raise UserError(f"{title}: out of memory. {_LESS_MEMORY}") from None
        if type(error).__module__.startswith("mlflow"):
            from beltwatch.tracking.store import unusable

            raise unusable(error) from None
        raise
