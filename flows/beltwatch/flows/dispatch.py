"""Sends trainings to the GPU pool side by side, and sees them through."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httpx
from prefect import get_client, get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import LogFilter, LogFilterFlowRunId
from prefect.deployments import run_deployment
from prefect.states import Cancelled, Cancelling

from beltwatch.common.errors import UserError
from beltwatch.flows.names import TRAINING
from beltwatch.processes.prefect_server import has_worker

_TRIES = 3
# Seconds of waiting for a pool's first worker, for a lost one, and for the server.
_FIRST_WORKER, _LOST_WORKER, _LOST_SERVER = 90, 20, 90
_LONGEST_START = 80  # of a process; a container may have an image to pull


@dataclass
class _Training:
    name: str
    run: Any  # the child flow run, as last read
    tries: int = 1
    lines_seen: int = 0
    queued_at: float = field(default_factory=time.monotonic)  # when it was last seen in the queue


def train_side_by_side(names: list[str], parameters: dict[str, Any]) -> None:
    def submit(name: str) -> Any:
        given = parameters | {"candidate": name}
        return run_deployment(TRAINING.full_name, parameters=given, timeout=0)

    trainings = [_Training(name, submit(name)) for name in names]
    with get_client(sync_client=True) as client:
        try:
            _follow(client, trainings, submit)
        finally:  # their checkpoints stay
            for run in (t.run for t in trainings if not t.run.state.is_final()):
                with contextlib.suppress(httpx.HTTPError):
                    state: Any = Cancelled() if run.state.is_scheduled() else Cancelling()
                    client.set_flow_run_state(run.id, state, force=True)


def _follow(
    client: SyncPrefectClient, trainings: list[_Training], submit: Callable[[str], Any]
) -> None:
    pool = client.read_work_pool(trainings[0].run.work_pool_name)
    names = ", ".join(training.name for training in trainings)
    get_run_logger().info("Queued for workers of the %s pool: %s", pool.name, names)
    answered = time.monotonic()
    worker_due = answered + _FIRST_WORKER
    while unfinished := [t for t in trainings if not t.run.state.is_completed()]:
        time.sleep(1)
        try:
            for training in unfinished:
                _check_on(client, training, submit, pool.type == "process")
            is_waiting = any(t.run.state.is_scheduled() for t in unfinished)
            if not is_waiting or has_worker(client, pool.name):
                worker_due = time.monotonic() + _LOST_WORKER
            answered = time.monotonic()
        except httpx.HTTPError as error:
            worker_due = time.monotonic() + _FIRST_WORKER  # they have to find the server again too
            if time.monotonic() - answered > _LOST_SERVER:
                raise UserError(f"Prefect's server is gone ({error!r}). Start it again.") from None
        if time.monotonic() > worker_due:
            raise UserError(
                f"No worker of the {pool.name} pool is alive to train {names}. Start one with "
                "`beltwatch up` or `beltwatch worker`, and run this again to resume."
            )


def _check_on(
    client: SyncPrefectClient, training: _Training, submit: Callable[[str], Any], starts_fast: bool
) -> None:
    """Repeats the child's progress in this run's log, and replaces a child that was lost."""
    log, name, run = get_run_logger(), training.name, client.read_flow_run(training.run.id)
    training.run, state = run, run.state
    assert state
    own = LogFilter(flow_run_id=LogFilterFlowRunId(any_=[run.id]))
    for entry in client.read_logs(own, offset=training.lines_seen):
        training.lines_seen += 1
        if entry.message.startswith((f"{name}: ", f"{name} without ")):
            log.info("%s", entry.message)
    if not state.is_pending():
        training.queued_at = time.monotonic()
    is_stuck = starts_fast and time.monotonic() - training.queued_at > _LONGEST_START
    if is_stuck:  # its worker died before the first heartbeat
        client.set_flow_run_state(run.id, Cancelled(), force=True)
    if (state.is_crashed() or is_stuck) and training.tries < _TRIES:
        log.warning("Training %s was lost, and is queued again. %s", name, state.message or "")
        training.run, training.lines_seen = submit(name), 0
        training.tries += 1
    elif state.is_final() and not state.is_completed():  # Prefect raises nothing for a child
        raise UserError(f"Training {name} failed. {state.message}")
