"""Runs a command as a Prefect task, with its output in the run's log."""

import contextlib
import os
import subprocess
from collections import deque
from pathlib import Path
from typing import Any

import psutil
from prefect import get_run_logger, task
from prefect.states import State

from beltwatch.common.errors import ERROR_PREFIX, UserError
from beltwatch.processes.programs import OWNER, environment

DVC = ["dvc", "--wait-for-lock"]
# The S3 client's own patience with a dead server runs to many minutes.
_IMPATIENT = {"AWS_MAX_ATTEMPTS": "2"}


class StageKilledError(UserError):
    """The stage was killed from outside; its checkpoint makes another try worthwhile."""


def _was_killed(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, StageKilledError)


@task(task_run_name="{title}", retries=2, retry_condition_fn=_was_killed)
def run_command(title: str, folder: Path, command: list[str], **env: str) -> None:
    log, tail = get_run_logger(), deque[str](maxlen=60)
    process = psutil.Popen(
        command,
        cwd=folder,
        env=_IMPATIENT | environment(**env, **{OWNER: str(os.getpid())}),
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
    if status := process.wait():
        output = "\n".join(tail)
        cause = output.partition(ERROR_PREFIX)[2] or "\n".join(list(tail)[-12:])
        was_killed = status == -9 or output.endswith(("exited with -9", "exited with 137"))
        raise (StageKilledError if was_killed else UserError)(f"{title} failed: {cause}")


def repro(folder: Path, *stages: str) -> None:
    """These stages alone, in this order."""
    run_command(" ".join(stages), folder, [*DVC, "repro", "--single-item", *stages])
