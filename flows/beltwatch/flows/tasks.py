"""Runs a command as a Prefect task, with its output in the run's log."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

import psutil
from prefect import get_run_logger, task
from prefect.states import State

from beltwatch.common.errors import ERROR_PREFIX, UserError
from beltwatch.processes.programs import KILL_MARK, OWNER, environment

DVC = ["dvc", "--wait-for-lock"]
# The S3 client's own patience with a dead server runs to many minutes.
_IMPATIENT = {"AWS_MAX_ATTEMPTS": "2"}


class StageKilledError(UserError):
    """The stage was killed from outside; its checkpoint makes another try worthwhile."""


def _was_killed(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, StageKilledError)


@task(task_run_name="{title}", retries=2, retry_condition_fn=_was_killed)
def run_command(title: str, folder: Path, command: list[str], **env: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        mark = Path(scratch, "killed")
        own = {OWNER: str(os.getpid()), KILL_MARK: str(mark)}
        status, tail = _run_aloud(folder, command, env | own)
        was_killed = status == -signal.SIGKILL or mark.exists()
    if status:
        cause = "\n".join(tail).partition(ERROR_PREFIX)[2] or "\n".join(tail[-12:])
        raise (StageKilledError if was_killed else UserError)(f"{title} failed: {cause}")


def _run_aloud(folder: Path, command: list[str], env: dict[str, str]) -> tuple[int, list[str]]:
    """Returns its exit status, and the last lines that it printed."""
    log = get_run_logger()
    tail = deque[str](maxlen=60)
    process = psutil.Popen(
        command,
        cwd=folder,
        env=_IMPATIENT | environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    try:
        for line in filter(None, map(str.rstrip, process.stdout)):
            log.info("%s", line)
            tail.append(line)
    except BaseException:  # cancelled: a trainer must not go on unseen
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                member.kill()
        raise
    return process.wait(), list(tail)


def repro(folder: Path, *stages: str) -> None:
    """These stages alone, in this order."""
    run_command(" ".join(stages), folder, [*DVC, "repro", "--single-item", *stages])
