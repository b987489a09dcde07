"""The part of the pipeline that wants a GPU: in the workspace itself, or in a worker's clone."""

import json
import os
from pathlib import Path

from prefect import flow, get_run_logger
from pydantic import BaseModel

from beltwatch.common.errors import UserError, without_passwords
from beltwatch.config.workspace import Workspace
from beltwatch.flows.dispatch import train_side_by_side
from beltwatch.flows.tasks import DVC, repro, run_command
from beltwatch.processes import clones
from beltwatch.processes.programs import RESTORE_ONLY, run
from beltwatch.stages.graph.cache_keys import code_hash

_REPRO_OR_PULL = [*DVC, "repro", "--pull", "--single-item"]


class Order(BaseModel):
    """All that a worker with an empty folder needs to know."""

    repository: str
    commit: str
    folder: str  # within the repository; a study has its own
    code: str
    tracking_uri: str
    mlflow_run_id: str


def _stages(*names: str) -> list[str]:
    return [f"{stage}@{name}" for name in names for stage in ("train", "export", "leave_out")]


def _code() -> str:
    stages = ("train-cafod", "train-yolo", "train-light-yolo", "export", "evaluate")
    return "".join(code_hash(stage)[:8] for stage in stages)


@flow(name="train-candidate", flow_run_name="train-{candidate}")
def train_candidate(workspace: str, candidate: str, order: Order | None = None) -> None:
    if order is None:
        if not Path(workspace).is_dir():
            raise UserError(f"This worker cannot see {workspace}. Set workers.git_remote.")
        repro(Path(workspace), *_stages(candidate))
        return
    if order.code != _code():
        raise UserError("This worker has another beltwatch than the workspace. Install the same.")
    os.environ.setdefault("MLFLOW_TRACKING_URI", order.tracking_uri)
    with clones.checked_out(order.repository, order.commit) as home:
        get_run_logger().info("%s: at commit %s in %s", candidate, order.commit, home)
        space = Workspace(home / order.folder)
        data = [space.cameras / f"{camera}.dvc" for camera in space.params.data.train_cameras]
        inputs = [*map(str, [*data, *home.glob("?*.dvc")]), "ingest", f"augment@{candidate}"]
        run_command("pull", space.root, [*DVC, "pull", "--force", "--run-cache", *inputs])
        space.local.mkdir(exist_ok=True)
        space.open_run.write_text(order.mlflow_run_id)
        repro(space.root, "check")
        run_command("train", space.root, [*_REPRO_OR_PULL, *_stages(candidate)])
        run_command("push", space.root, [*DVC, "push", "--run-cache", *_stages(candidate)])


def train_on_workers(space: Workspace, names: list[str], remote: str | None) -> None:
    """Leaves the workspace as if it had run the training stages itself."""
    run_command("prepare", space.root, [*DVC, "repro", *(f"augment@{name}" for name in names)])
    changed = json.loads(run(space.root, *DVC, "status", "--json", *_stages(*names)))
    due = [name for name in names if set(_stages(name)) & set(changed)]
    if not due:
        return
    if remote is None:
        train_side_by_side(due, {"workspace": str(space.root)})
        return
    # Weights that are here already go too, so that a new threshold retrains nothing.
    ready = [
        stage
        for name in due
        for stage in (f"augment@{name}", f"train@{name}")
        if stage not in changed
    ]
    order = _order(space, ready, remote)
    train_side_by_side(due, {"workspace": str(space.root), "order": order.model_dump()})
    run_command("collect", space.root, [*_REPRO_OR_PULL, *_stages(*due)], **{RESTORE_ONLY: "1"})


def _order(space: Workspace, stages: list[str], remote: str) -> Order:
    from beltwatch.tracking.runs import Runs  # seconds of import that one machine does not need
    from beltwatch.tracking.store import tracking_uri

    if not (uri := tracking_uri(space)).startswith("http"):
        raise UserError("params.yaml, workers.git_remote: needs an MLflow server in tracking.uri.")
    data = [*space.cameras.glob("*.dvc"), *space.home.glob("?*.dvc")]
    inputs = [*map(str, data), "ingest", *stages]
    run_command("push", space.root, [*DVC, "push", "--run-cache", *inputs])
    commit = clones.snapshot(space)
    return Order(
        repository=clones.publish(space.home, remote, commit),
        commit=commit,
        folder=str(space.root.relative_to(space.home)),
        code=_code(),
        tracking_uri=without_passwords(uri),
        mlflow_run_id=Runs(space).parent(),
    )
