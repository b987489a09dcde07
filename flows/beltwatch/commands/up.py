"""`beltwatch up`: a Prefect server, its workers and the MLflow UI, all on loopback."""

import json
import sys

from beltwatch.config.workspace import Workspace
from beltwatch.processes.clones import WORKER_FOLDER
from beltwatch.processes.prefect_server import START_WORKER, WORKER_SETTINGS, api_of, check_prefect
from beltwatch.processes.programs import run
from beltwatch.processes.services import Services

_PREFECT_TOML = """\
# Written by `beltwatch up`. It points the `prefect` command at this workspace's server.
home = {home}

[api]
url = "{api}"

[plugins]
enabled = true  # completes short deployment names

[server]
analytics_enabled = false

[server.logs]  # lets --watch show progress and the gate's reasons
stream_out_enabled = true
stream_publishing_enabled = true
"""


def up(no_gpu_pool: bool) -> None:
    workspace = Workspace.find()
    _ = workspace.params
    services = Services(workspace)
    was_up = bool(services.running)
    try:
        prefect_url, mlflow_url = _start(workspace, services, no_gpu_pool)
    except BaseException:
        if not was_up:  # those may be in the middle of a training
            services.stop()
        raise
    print(f"Prefect: {prefect_url}\nMLflow:  {mlflow_url}")
    print("Next: prefect deployment run train-cafod --watch")


def _start(workspace: Workspace, services: Services, no_gpu_pool: bool) -> tuple[str, str]:
    home = workspace.local / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    env = {"PREFECT_HOME": str(home)}
    workers = workspace.params.workers
    prefect_url = workers.prefect_url or services.start_server(
        "prefect", ["prefect", "server", "start"], 4200, PREFECT_API_URL="", **env
    )
    env["PREFECT_API_URL"] = api_of(prefect_url)
    settings = _PREFECT_TOML.format(
        home=json.dumps(str(home), ensure_ascii=False), api=env["PREFECT_API_URL"]
    )
    (workspace.root / "prefect.toml").write_text(settings, encoding="utf-8")

    from beltwatch.tracking.store import connect, tracking_uri  # slow, so while Prefect starts

    mlflow_url = tracking_uri(workspace)
    if not mlflow_url.startswith("http"):
        connect(workspace)
        command = ["mlflow", "server", "--workers", "1", "--no-serve-artifacts"]
        command += ["--default-artifact-root", workspace.artifacts.as_uri()]
        mlflow_url = services.start_server(
            "mlflow",
            command,
            5000,
            MLFLOW_BACKEND_STORE_URI=tracking_uri(workspace),  # may hold a password: not in argv
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",  # gigabytes of idle job runners
        )

    if workers.prefect_url:
        check_prefect(prefect_url)
    else:
        services.wait_for("prefect", "/api/health")
    deploy = [sys.executable, "-m", "beltwatch.flows.deployments", str(workspace.root)]
    for_processes = run(workspace.root, *deploy, **env).splitlines()
    for role, pool in {"cpu": workers.cpu_pool, "gpu": workers.gpu_pool}.items():
        if pool in for_processes and not (no_gpu_pool and role == "gpu"):
            own = WORKER_SETTINGS | {WORKER_FOLDER: str(workspace.local / "worker")}
            services.start(f"worker-{role}", [*START_WORKER, pool], **env, **own)
    if "mlflow" in services.running:
        services.wait_for("mlflow", "/health")
    return prefect_url, mlflow_url
