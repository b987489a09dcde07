"""A training's run in MLflow, and its epochs, which a file keeps through a kill or an outage."""

import contextlib
import time
from pathlib import Path
from typing import Any, Self

from mlflow.exceptions import MlflowException

from beltwatch.common.files import read_json, write_json
from beltwatch.tracking.runs import Runs

_PAUSE_SECONDS = 300  # before a server that did not answer is tried again
History = dict[int, dict[str, float]]  # by epoch


class EpochLog:
    """Leaving its `with` block ends the run, as finished or as failed."""

    def __init__(
        self, runs: Runs, name: str, recipe: str, params: dict[str, Any], file: Path
    ) -> None:
        self._runs, self._name, self._file = runs, name, file
        self.history = read_json(History, file) if file.exists() else {}
        self.run_id = runs.child(name, recipe, params, self.history)
        self._epoch_started = time.monotonic()
        self._paused_until = 0.0

    def __enter__(self) -> Self:
        return self

    def add(self, epoch: int, metrics: dict[str, float]) -> None:
        now = time.monotonic()
        self.history[epoch] = metrics | {"epoch_seconds": round(now - self._epoch_started, 2)}
        self._epoch_started = now
        write_json(self._file, self.history)
        if now < self._paused_until:
            return
        try:
            self._runs.log(self.run_id, self.history[epoch], epoch)
        except MlflowException:  # hours of training must not hang on it
            print(f"{self._name}: MLflow does not answer; the gate will log the curves", flush=True)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        """After Ctrl-C the run stays open, for the training that resumes it."""
        with contextlib.suppress(MlflowException, OSError):  # the first cause is the one to tell
            if error is None:
                self._runs.client.set_terminated(self.run_id)
            elif isinstance(error, Exception):
                self._runs.log(self.run_id, tags={"error": str(error)})
                self._runs.client.set_terminated(self.run_id, "FAILED")
                self._runs.close_parent("FAILED")
