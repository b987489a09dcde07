"""The Prefect flows. They run dvc.yaml's stages, so they share `dvc repro`'s cache."""

import subprocess
import time
from collections import deque
from pathlib import Path
from typing import Any

import psutil
from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import LogFilter, LogFilterFlowRunId
from prefect.deployments import run_deployment
from prefect.states import Completed, Failed, State

from beltwatch.config.workspace import Workspace
from beltwatch.evaluation.report import Outcome
from beltwatch.flows.programs import environment
from beltwatch.flows.study import prepare_study
from beltwatch.inference.errors import UserError
from beltwatch.inference.files import read_json

_USER_ERROR = "beltwatch: error: "


class StageKilledError(RuntimeError):
    """The stage was killed from outside; its checkpoint makes another try worthwhile."""


def _was_killed(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, StageKilledError)


@task(task_run_name="{title}", retries=2, retry_condition_fn=_was_killed)
def run_command(title: str, workspace: str, command: list[str]) -> None:
    log, tail = get_run_logger(), deque[str](maxlen=60)
    process = psutil.Popen(
        command,
        cwd=workspace,
        env=environment(),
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
        for member in [*process.children(recursive=True), process]:
            member.kill()
        raise
    if process.wait():
        output = "\n".join(tail)
        cause = output.partition(_USER_ERROR)[2] or "\n".join(list(tail)[-12:])
        was_killed = output.endswith(("exited with -9", "exited with 137"))
        raise (StageKilledError if was_killed else UserError)(f"{title} failed: {cause}")


def _repro(workspace: str, *stages: str, upstream: bool = False) -> None:
    command = ["dvc", "--wait-for-lock", "repro", *([] if upstream else ["-s"]), *stages]
    run_command(" ".join(stages), workspace, command)


@flow(name="train-candidate", flow_run_name="train-{candidate}")
def train_candidate(workspace: str, candidate: str) -> None:
    """The part that wants a GPU."""
    _repro(workspace, *(f"{stage}@{candidate}" for stage in ("train", "export", "leave_out")))


def _train_on_gpu_pool(workspace: str, name: str) -> None:
    """Waits for the child run, and repeats its progress in this run's log."""
    parameters = {"workspace": workspace, "candidate": name}
    child: Any = run_deployment("train-candidate/gpu", parameters=parameters, timeout=0)
    log, seen = get_run_logger(), 0
    of_child = LogFilter(flow_run_id=LogFilterFlowRunId(any_=[child.id]))
    log.info("Training %s is queued for a worker of the gpu pool.", name)
    with get_client(sync_client=True) as client:
        while not child.state.is_final():
            time.sleep(1)
            child = client.read_flow_run(child.id)
            for entry in client.read_logs(of_child, offset=seen):
                seen += 1
                if entry.message.startswith((f"{name}: ", f"{name} without ")):
                    log.info("%s", entry.message)
    if not child.state.is_completed():  # Prefect raises nothing for a failed child
        raise UserError(f"Training {name} failed. {child.state.message}")


def _train_and_evaluate(workspace: str, names: list[str]) -> None:
    _repro(workspace, *(f"augment@{name}" for name in names), upstream=True)
    for name in names:
        _train_on_gpu_pool(workspace, name)
    _repro(workspace, *(f"evaluate@{name}" for name in names))


@flow(name="study", flow_run_name="study-{name}")
def study(
    workspace: str, name: str, only: list[str] | None = None, changes: list[str] | None = None
) -> State:
    """One of the papers' studies. `only` and `changes` are the command's --only and --set."""
    space = prepare_study(Workspace(Path(workspace)), name, only or [], changes or [])
    _train_and_evaluate(str(space.root), list(space.params.candidates))
    _repro(str(space.root), "tabulate")
    tables = (space.reports / "report.md").read_text("utf-8")
    create_markdown_artifact(tables, key=f"study-{name}")
    get_run_logger().info("\n%s", tables)
    return Completed(message=f"See {space.reports / 'report.html'}")


@flow(name="rollout")
def rollout(
    workspace: str,
    site: str,
    model: str = "models:/beltwatch@champion",
    canary: list[str] | None = None,
    only: list[str] | None = None,
) -> None:
    """The install token comes from the worker's environment, so that Prefect never stores it."""
    command = ["beltwatch", "rollout", model, f"--site={site}"]
    for option, cameras in (("--canary", canary), ("--only", only)):
        command += [option, *cameras] if cameras else []
    run_command("rollout", workspace, command)


@flow(name="train")
def train(workspace: str, candidates: list[str] | None = None) -> State:
    """From ingestion to packaging, for the named candidates or for all."""
    space = Workspace(Path(workspace))
    names = candidates or list(space.params.candidates)
    for name in names:
        space.params.candidate(name)
    _train_and_evaluate(workspace, names)
    if set(names) == set(space.params.candidates):
        _repro(workspace, "gate")
    else:  # DVC's gate stage waits for every candidate
        run_command("gate", workspace, ["beltwatch", "stage", "gate", *names])
    _repro(workspace, "package")

    create_markdown_artifact((space.reports / "report.md").read_text("utf-8"), key="gate-report")
    outcome = read_json(Outcome, space.outcome)
    if outcome.winner is None:
        return Failed(name="Refused", message=outcome.text)
    return Completed(message=outcome.text)
