"""The Prefect flows. They run dvc.yaml's stages, so they share `dvc repro`'s cache."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed, Failed, State

from beltwatch.common.errors import UserError
from beltwatch.common.files import read_json
from beltwatch.config.workspace import Workspace
from beltwatch.flows.tasks import DVC, repro, run_command
from beltwatch.flows.training import train_on_workers
from beltwatch.processes import clones
from beltwatch.processes.programs import run
from beltwatch.stages.graph.cache_keys import cameras_hash


@contextmanager
def _at(home: Workspace, revision: str | None) -> Iterator[tuple[Workspace, str | None]]:
    """The workspace or a clone of one commit, and the git remote that workers clone from."""
    remote = home.params.workers.git_remote
    with FileLock(home.local / "flow.lock"):  # two runs would fight over the same stages
        if revision is None:
            yield home, remote
            return
        if remote is None:
            raise UserError("To train a commit, set workers.git_remote in params.yaml.")
        commit = clones.resolve(home.root, remote, revision)
        repository = clones.publish(home.root, remote, commit)
        with clones.checked_out(repository, commit, home.local / "clones") as clone:
            if (home.root / ".dvc/config.local").exists():  # this machine's credentials
                shutil.copy(home.root / ".dvc/config.local", clone / ".dvc")
            yield Workspace(clone), repository


def _train(space: Workspace, home: Workspace, remote: str | None, names: list[str]) -> State:
    from beltwatch.evaluation.outcome import Outcome

    names = names or list(space.params.candidates)
    for name in names:
        space.params.candidate(name)
    cameras = cameras_hash(space)
    if space is not home:
        tracked = run(space.root, "git", "ls-files", "-z", "*.dvc").split("\0")[:-1]
        run_command("pull", space.root, [*DVC, "pull", "--force", *tracked])
    train_on_workers(space, names, remote)
    scoring = [f"evaluate@{name}" for name in names]
    if set(names) == set(space.params.candidates):
        repro(space.root, *scoring, "gate", "package")
    else:  # DVC's gate stage waits for every candidate
        repro(space.root, *scoring)
        run_command("gate", space.root, ["beltwatch", "stage", "gate", *names])
        repro(space.root, "package")
    home.judged_cameras.write_text(cameras)

    create_markdown_artifact((space.reports / "report.md").read_text("utf-8"), key="gate-report")
    outcome = read_json(Outcome, space.outcome)
    if outcome.winner is None:
        return Failed(name="Refused", message=outcome.text)
    return Completed(message=outcome.text)


@flow(name="train")
def train(workspace: str, candidates: list[str] | None = None, commit: str | None = None) -> State:
    """From ingestion to packaging, for the named candidates or for all."""
    home = Workspace(Path(workspace))
    with _at(home, commit) as (space, remote):
        return _train(space, home, remote, candidates or [])


@flow(name="retrain")
def retrain(workspace: str) -> State:
    """Trains every candidate, if a camera's data has changed since the gate last judged."""
    home = Workspace(Path(workspace))
    with _at(home, home.params.workers.branch) as (space, remote):
        if not home.judged_cameras.exists():
            return Completed(message="Nothing has been trained yet. Start the first run yourself.")
        if home.judged_cameras.read_text() == cameras_hash(space):
            return Completed(message="No camera's data has changed.")
        return _train(space, home, remote, [])


@flow(name="study", flow_run_name="study-{name}")
def study(
    workspace: str, name: str, only: list[str] | None = None, changes: list[str] | None = None
) -> State:
    """One of the papers' studies. `only` and `changes` are the command's --only and --set."""
    from beltwatch.stages.graph.study import prepare_study

    with _at(Workspace(Path(workspace)), None) as (home, remote):
        space = prepare_study(home, name, only or [], changes or [])
        rows = list(space.params.candidates)
        train_on_workers(space, rows, remote)
        repro(space.root, *(f"evaluate@{row}" for row in rows), "tabulate")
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
    accept_untried: bool = False,
) -> None:
    """The install token comes from the worker's environment, so that Prefect never stores it."""
    command = ["beltwatch", "rollout", model, f"--site={site}"]
    for option, cameras in (("--canary", canary), ("--only", only)):
        command += [option, *cameras] if cameras else []
    if accept_untried:
        command.append("--accept-untried")
    run_command("rollout", Path(workspace), command)
