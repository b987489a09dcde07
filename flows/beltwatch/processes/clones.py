"""Hands a workspace to another machine, as a git commit and DVC's remote."""

import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from beltwatch.common.errors import UserError, without_passwords
from beltwatch.config.workspace import Workspace
from beltwatch.processes.programs import GIT_AUTHOR, run

WORKER_FOLDER = "BELTWATCH_WORKER_FOLDER"
_REFS = "refs/beltwatch"  # outside the branches, so that nobody's history changes
_NEEDED = ["params.yaml", "dvc.yaml", "dvc.lock", ".gitignore"]


def _git(folder: Path, *arguments: str, **env: str) -> str:
    return run(folder, "git", *arguments, GIT_TERMINAL_PROMPT="0", **env).strip()


def snapshot(workspace: Workspace) -> str:
    """A commit of the workspace as it stands, committed or not. Its branch and index stay."""
    home = workspace.home
    files = [workspace.root / name for name in _NEEDED]
    files += [
        *home.glob("?*.dvc"),
        *workspace.cameras.glob("*.dvc"),
        *workspace.clips.glob("*.dvc"),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        _git(home, "read-tree", "HEAD", **index)
        _git(home, "add", "--update", **index)
        _git(home, "add", "--force", "--", *(str(f) for f in files if f.exists()), **index)
        tree = _git(home, "write-tree", **index)
    if tree == _git(home, "rev-parse", "HEAD^{tree}"):
        return _git(home, "rev-parse", "HEAD")
    return _git(home, *GIT_AUTHOR, "commit-tree", tree, "-p", "HEAD", "-m", "As a run found it")


def resolve(home: Path, remote: str, revision: str) -> str:
    """A branch is the remote's, where it has one of that name."""
    _git(home, "fetch", "--quiet", "--", remote)
    for name in (f"refs/remotes/{remote}/{revision}", revision):
        try:
            return _git(home, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except UserError:
            continue
    raise UserError(f"'{revision}' is no commit, tag or branch here or on {remote}. Push it first.")


def publish(home: Path, remote: str, commit: str) -> str:
    """Returns the remote's address, without a password: Prefect stores what a run is given."""
    _git(home, "push", "--quiet", "--no-verify", "--", remote, f"{commit}:{_REFS}/{commit}")
    address = _git(home, "ls-remote", "--get-url", "--", remote)
    return (
        str((home / address).resolve()) if (home / address).exists() else without_passwords(address)
    )


@contextmanager
def checked_out(repository: str, commit: str, under: Path | None = None) -> Iterator[Path]:
    """A clone at exactly that commit. It is kept, for its cache and its checkpoints."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise UserError(f"'{commit}' is not a whole commit id.")
    under = under or Path(os.environ.get(WORKER_FOLDER) or Path.home() / ".cache/beltwatch")
    name = hashlib.sha256(repository.encode()).hexdigest()[:12]
    for slot in itertools.count():  # workers of one machine may share the folder
        folder, lock = under / f"{name}-{slot}", FileLock(under / f"{name}-{slot}.lock")
        try:
            lock.acquire(blocking=False)
            break
        except Timeout:
            continue
    try:
        folder.mkdir(exist_ok=True)
        _git(folder, "init", "--quiet")
        (folder / ".git/index.lock").unlink(missing_ok=True)  # a killed run's
        _git(folder, "fetch", "--quiet", "--", repository, f"{_REFS}/{commit}")
        _git(folder, "checkout", "--quiet", "--force", "--detach", commit)
        _git(folder, "clean", "--quiet", "--force", "--", "*.dvc", "dvc.lock")
        yield folder
    finally:
        lock.release()
