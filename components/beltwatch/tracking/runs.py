"""A parent run per pipeline run, and a child per candidate.

Stages are separate processes, so the open parent's id lies in a file until the gate closes it.
"""

import subprocess
import time
from collections.abc import Mapping
from typing import Any

from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag

from beltwatch.config.workspace import Workspace
from beltwatch.tracking.store import connect


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in tree.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: str(value)}
    return flat


class Runs:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.client, self.experiment = connect(workspace)
        self._pointer = workspace.open_run

    def start(self, name: str, tags: Mapping[str, str] | None = None) -> str:
        tags = {**self._git_tags(), **(tags or {})}
        return self.client.create_run(self.experiment, run_name=name, tags=tags).info.run_id

    def parent(self) -> str:
        """The open pipeline run, started if there is none."""
        with FileLock(self._pointer.with_suffix(".lock")):
            if self._pointer.exists():
                run_id = self._pointer.read_text()
                if self.search(f"attributes.run_id = '{run_id}' and attributes.status = 'RUNNING'"):
                    return run_id
            kind = f"study {self.workspace.study}" if self.workspace.study else "pipeline"
            run_id = self.start(f"{kind} {time.strftime('%Y-%m-%d %H:%M:%S')}")
            self._pointer.write_text(run_id)
            return run_id

    def child(
        self,
        name: str,
        recipe: str,
        params: Mapping[str, Any],
        history: Mapping[int, Mapping[str, float]],
    ) -> str:
        """The open pipeline's run for one recipe. It gets whatever it lacks of the curves."""
        parent = self.parent()
        query = f"tags.mlflow.parentRunId = '{parent}' and tags.recipe = '{recipe}'"
        if found := self.search(query):
            run_id = found[0]
        else:
            run_id = self.start(name, {"mlflow.parentRunId": parent, "recipe": recipe})
            self.log(run_id, params=params)
        logged = {point.step for point in self.client.get_metric_history(run_id, "train/loss")}
        for epoch in sorted(set(history) - logged):
            self.log(run_id, history[epoch], epoch)
        return run_id

    def close_parent(self, status: str) -> None:
        parent = self.parent()
        query = f"tags.mlflow.parentRunId = '{parent}' and attributes.status = 'RUNNING'"
        for abandoned in self.search(query):
            self.client.set_terminated(abandoned, "KILLED")
        self.client.set_terminated(parent, status)
        self._pointer.unlink()

    def log(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        step: int = 0,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(name, value, now, step) for name, value in (metrics or {}).items()],
            [Param(name, value) for name, value in flatten(params or {}).items()],
            [RunTag(name, value[:5000]) for name, value in (tags or {}).items()],
        )

    def search(self, query: str) -> list[str]:
        return [run.info.run_id for run in self.client.search_runs([self.experiment], query)]

    def _git_tags(self) -> dict[str, str]:
        def git(*arguments: str) -> str:
            command = ["git", "-C", str(self.workspace.root), *arguments]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()

        return {
            "mlflow.source.git.commit": git("rev-parse", "--verify", "--quiet", "HEAD") or "none",
            "uncommitted_changes": str(bool(git("status", "--porcelain", "--", ":!dvc.lock"))),
        }
