"""Runs the programs installed beside beltwatch, whether or not their folder is on PATH."""

import os
import subprocess
import sysconfig
from pathlib import Path

from beltwatch.cli.quiet import QUIET
from beltwatch.common.errors import UserError, without_passwords

GIT_AUTHOR = ["-c", "user.name=beltwatch", "-c", "user.email=", "-c", "commit.gpgsign=false"]
# What a flow tells its stages, in their environment.
OWNER = "BELTWATCH_OWNER"  # its process id
RESTORE_ONLY = "BELTWATCH_RESTORE_ONLY"  # a worker has done the training
KILL_MARK = "BELTWATCH_KILL_MARK"  # a stage makes this file, and leaves it only if it is killed


def environment(**more: str) -> dict[str, str]:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**QUIET, **os.environ, "PATH": path, "PYTHONUNBUFFERED": "1", **more}


def run(folder: Path, *command: str, **env: str) -> str:
    done = subprocess.run(
        command, cwd=folder, env=environment(**env), capture_output=True, text=True
    )
    if done.returncode:
        failure = f"`{' '.join(command)}` failed in {folder}:\n{done.stderr.strip()}"
        raise UserError(without_passwords(failure))
    return done.stdout
