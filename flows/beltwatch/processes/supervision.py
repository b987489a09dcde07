"""A stage works in a child process, so that it is never left behind and its death is explained."""

import errno
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from beltwatch.common.errors import ERROR_PREFIX, UserError
from beltwatch.common.writing import write_whole
from beltwatch.config.workspace import Workspace
from beltwatch.processes.programs import KILL_MARK, OWNER

_KILLED = 128 + signal.SIGKILL
_LEAST_FREE_BYTES = 20 * 10**6
_LESS_MEMORY = "In params.yaml, give the candidate a smaller `batch`, `view` or `backbone`."


def supervise(title: str) -> None:
    """Returns in the child. The parent stays until the child, DVC or the flow ends."""
    ancestors = psutil.Process().parents()
    owners = [p for p in ancestors if str(p.pid) == os.environ.get(OWNER)]
    if os.environ.get(OWNER) and not owners:
        sys.exit(_KILLED)
    if "DVC_STAGE" in os.environ:  # DVC, and the shell that it may have put between
        owners += ancestors[: 2 if "-c" in ancestors[0].cmdline()[1:4] else 1]
    if mark := os.environ.get(KILL_MARK):
        Path(mark).touch()
    lifeline, held = os.pipe()
    if not (child := os.fork()):
        os.close(held)
        threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
        return
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child too
    threading.Thread(target=_end_with_any, args=(owners,), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if mark and status != -signal.SIGKILL:
        Path(mark).unlink(missing_ok=True)
    if status >= 0:
        os._exit(status)
    ending = signal.Signals(-status)
    hint = f"If memory ran out: {_LESS_MEMORY} " if ending == signal.SIGKILL else ""
    message = f"{title} was ended by {ending.name}. {hint}Run it again to resume."
    print(ERROR_PREFIX + message, file=sys.stderr, flush=True)
    os._exit(128 + ending)


def _end_with(lifeline: int) -> None:
    os.read(lifeline, 1)  # returns when the parent is gone, however it went
    os._exit(_KILLED)


def _end_with_any(owners: list[psutil.Process]) -> None:
    with suppress(psutil.NoSuchProcess):
        while all(owner.is_running() and owner.status() != "zombie" for owner in owners):
            threading.Event().wait(0.5)
    os._exit(_KILLED)


@contextmanager
def explained(title: str, workspace: Workspace) -> Iterator[None]:
    """Says what to do when the machine has run out of something."""
    try:
        yield
    except Exception as error:
        if full := _full_disk(error, workspace.root):
            raise UserError(
                f"{title}: the disk is full at {full}. Make room, for example with "
                "`dvc gc --workspace`, and run it again to resume."
            ) from None
        if isinstance(error, MemoryError):
            raise UserError(f"{title}: out of memory. {_LESS_MEMORY}") from None
        library = type(error).__module__.partition(".")[0]
        if library == "mlflow":
            from beltwatch.tracking.store import unusable

            raise unusable(error) from None
        # torch and these raise one type of error for a refused allocation and for other faults.
        if isinstance(error, RuntimeError) or library in ("cv2", "onnxruntime"):
            log = workspace.local / "logs" / "stage.log"
            write_whole(log, traceback.format_exc().encode())
            raise UserError(
                f"{title}: {error}\nIf memory ran out: {_LESS_MEMORY} {log} has the details."
            ) from None
        raise


def _full_disk(error: Exception, folder: Path) -> Path | None:
    for place in (folder, Path(tempfile.gettempdir())):
        if shutil.disk_usage(place).free < _LEAST_FREE_BYTES:
            return place
    for cause in (error, error.__context__):
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return folder
    return None
