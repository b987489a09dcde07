"""What `beltwatch doctor` checks in a workspace, or on a worker that has none."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from beltwatch.cli.doctor import Checks, check_disk
from beltwatch.common.errors import UserError
from beltwatch.config.schema import Cafod
from beltwatch.config.workspace import Workspace
from beltwatch.data.ingest import ingest
from beltwatch.data.store import camera_names, read_camera
from beltwatch.detectors.hardware import describe_device, describe_weights
from beltwatch.inference.detector import Detector
from beltwatch.processes.prefect_server import api_of, check_prefect, has_worker
from beltwatch.processes.programs import environment, run
from beltwatch.processes.services import Services
from beltwatch.tracking.store import connect, tracking_uri


def checks() -> Checks:
    yield "GPU", describe_device
    yield "git", _git
    yield "disk", partial(check_disk, Path.cwd())
    try:
        workspace = Workspace.find()
    except UserError:
        yield "workspace", lambda: "none here, so only this machine is checked"
        return
    for name, candidate in workspace.params.candidates.items():
        if isinstance(candidate, Cafod):
            yield f"weights of {name}", partial(describe_weights, candidate, workspace.root)
    for name in camera_names(workspace.cameras):
        yield f"camera {name}", partial(_camera, workspace.cameras, name)
    for title, check in {
        "splits": _splits,
        "DVC remote": _dvc_remote,
        "git remote": _git_remote,
        "MLflow": _mlflow,
        "Prefect": _prefect,
        "champion": _champion,
    }.items():
        yield title, partial(check, workspace)


def _git() -> str:
    if not shutil.which("git"):
        raise UserError("it is not installed. Install it: apt install git")
    return run(Path.cwd(), "git", "--version").strip()


def _camera(cameras: Path, name: str) -> str:
    camera = read_camera(cameras / name)
    for frame in {record.frame.file: record.frame for record in camera.records}.values():
        try:
            frame.read(cameras)  # the last of its pack
        except (UserError, OSError):
            raise UserError(
                f"{frame.file} is missing or damaged. Run `dvc pull --force cameras/{name}`, or "
                "without a remote `dvc checkout --force`."
            ) from None
    labelled = sum(record.frame.boxes is not None for record in camera.records)
    belt = "a belt polygon" if camera.belt else "no belt polygon"
    return f"{len(camera.records)} frames, {labelled} labelled, {belt}"


def _splits(workspace: Workspace) -> str:
    sets = ingest(workspace.cameras, workspace.params.data.train_cameras)
    return ", ".join(f"{split} {len(each.frames)}" for split, each in sets.items())


def _reach(workspace: Workspace, command: list[str], remedy: str) -> None:
    env = environment(GIT_TERMINAL_PROMPT="0", AWS_MAX_ATTEMPTS="1")
    try:
        done = subprocess.run(
            command, cwd=workspace.root, env=env, capture_output=True, text=True, timeout=45
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"it does not answer. {remedy}") from None
    if done.returncode:
        raise UserError(f"{done.stderr.strip()}\n{remedy}")


def _dvc_remote(workspace: Workspace) -> str:
    settings = run(workspace.root, "dvc", "config", "--list").splitlines()
    if not (name := dict(line.partition("=")[::2] for line in settings).get("core.remote")):
        if workspace.params.workers.git_remote:
            raise UserError("workers need one. Run `dvc remote add --default NAME s3://BUCKET`.")
        return "none, so frames and models are on this machine only"
    remedy = "Start its server, or correct it with `dvc remote modify`."
    _reach(workspace, ["dvc", "--wait-for-lock", "status", "--cloud"], remedy)
    return f"{name} answers"


def _git_remote(workspace: Workspace) -> str:
    if not (remote := workspace.params.workers.git_remote):
        return "none, so workers share this folder"
    remedy = "Add it with `git remote add`, or correct workers.git_remote."
    _reach(workspace, ["git", "ls-remote", "--heads", "--", remote], remedy)
    return f"{remote} answers"


def _mlflow(workspace: Workspace) -> str:
    uri = tracking_uri(workspace)
    if workspace.params.workers.git_remote and not uri.startswith("http"):
        raise UserError("workers on other machines need a server. Give one in tracking.uri.")
    client, experiment = connect(workspace)
    place = urlsplit(client.get_experiment(experiment).artifact_location)
    folder = Path(unquote(place.path))
    if place.scheme == "file" and workspace.artifacts.exists() and not folder.exists():
        raise UserError(
            f"the workspace has moved. Link its old path: ln -s {workspace.home} {folder.parent}"
        )
    return uri


def _prefect(workspace: Workspace) -> str:
    settings, services = workspace.params.workers, Services(workspace)
    if dead := services.dead:
        raise UserError(f"{', '.join(dead)} died; see {services.log(dead[0])}. Run `beltwatch up`.")
    own = services.running.get("prefect")
    if not (url := settings.prefect_url or (own and own.url)):
        return "not started; only flows need it: beltwatch up"
    check_prefect(url)

    from prefect.client.orchestration import SyncPrefectClient
    from prefect.exceptions import ObjectNotFound
    from prefect.settings import get_current_settings

    login = get_current_settings().api.auth_string
    secret = login.get_secret_value() if login else None
    with SyncPrefectClient(api_of(url), auth_string=secret) as client:
        for pool in (settings.cpu_pool, settings.gpu_pool):
            try:
                is_served = has_worker(client, pool)
            except (ObjectNotFound, httpx.HTTPError):
                is_served = False
            if not is_served:
                raise UserError(
                    f"the {pool} pool has no live worker. Run `beltwatch up` here, or on a GPU "
                    f"machine `beltwatch worker {url} --pool {settings.gpu_pool}`."
                )
    return f"{url}, with a worker for each pool"


def _champion(workspace: Workspace) -> str:
    if not workspace.champion.exists():
        return "none yet"
    manifest = Detector(workspace.champion).manifest
    return f"{manifest.candidate}, {manifest.verdict.status}; licence: {manifest.licence}"
