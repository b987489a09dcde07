"""`beltwatch up` and `down`: a Prefect server, its workers and the MLflow UI, all on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from beltwatch.common.errors import UserError, without_passwords
from beltwatch.common.files import read_json, write_json
from beltwatch.config.workspace import Workspace
from beltwatch.flows.clones import WORKER_FOLDER
from beltwatch.flows.programs import environment, run

_HOST = "127.0.0.1"
_START_SECONDS = 180
_MARK = "BELTWATCH_SERVICE"  # in the environment of all that a service starts
_WORKER = ["prefect", "worker", "start", "--limit", "1", "--install-policy", "never", "--pool"]
_ALERT = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_WORKER_HEARTBEAT_SECONDS": "10"}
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

open_direct = urllib.request.build_opener(urllib.request.ProxyHandler({})).open  # for loopback


@dataclass(frozen=True)
class Service:
    pid: int
    started: float  # with the pid, this tells our process from a later one with its number
    url: str | None

    @property
    def process(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.started) < 2 and process.status() != "zombie":
                return process
        return None


class Services:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._file = workspace, workspace.local / "services.json"
        self._known = read_json(dict[str, Service], self._file) if self._file.exists() else {}
        self.running = {name: service for name, service in self._known.items() if service.process}

    @property
    def dead(self) -> list[str]:
        return [name for name in self._known if name not in self.running]

    def log(self, name: str) -> Path:
        return self.workspace.local / "logs" / f"{name}.log"

    def start(self, name: str, command: list[str], url: str | None = None, **env: str) -> None:
        if name in self.running:
            return
        self.log(name).parent.mkdir(parents=True, exist_ok=True)
        with self.log(name).open("w") as log:
            process = psutil.Popen(
                command,
                cwd=self.workspace.root,
                env=environment(**env, **{_MARK: f"{name}:{self._file}"}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # A worker that inherits an ignored SIGINT survives its first SIGTERM.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.running[name] = Service(process.pid, process.create_time(), url)
        write_json(self._file, self._known | self.running)

    def start_server(self, name: str, command: list[str], port: int, **env: str) -> str:
        """Start on `port`, or on any free one if that is taken. Returns the server's address."""
        if name not in self.running:
            if name in self._known:  # it has died, and running flows still look for it there
                port = int(str(self._known[name].url).rpartition(":")[2])
            port = free_port(port)
            arguments = ["--host", _HOST, "--port", str(port)]
            self.start(name, command + arguments, f"http://{_HOST}:{port}", **env)
        return str(self.running[name].url)

    def wait_for(self, name: str, path: str) -> None:
        service, deadline = self.running[name], time.monotonic() + _START_SECONDS
        while service.process and time.monotonic() < deadline:
            with contextlib.suppress(OSError), open_direct(f"{service.url}{path}", timeout=5):
                return
            time.sleep(0.25)
        ending = "\n".join(self.log(name).read_text(errors="replace").splitlines()[-8:])
        raise UserError(f"{name} did not start. {self.log(name)} ends:\n{ending}")

    def stop(self) -> None:
        services = self._known | self.running
        workers = [name for name in services if name.startswith("worker")]
        for names in (workers, set(services) - set(workers)):  # the server hears of their end
            marks = {f"{name}:{self._file}" for name in names}
            # By the mark too, since a service that was killed leaves its children without a parent.
            everyone = psutil.process_iter(["environ"])
            family = [p for p in everyone if (p.info["environ"] or {}).get(_MARK) in marks]
            for leader in filter(None, (services[name].process for name in names)):
                family += [leader, *leader.children(recursive=True)]
            for action in ("terminate", "kill"):
                for member in set(family) - {psutil.Process()}:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        getattr(member, action)()
                _wait_until_gone(family)
        self._file.unlink(missing_ok=True)


def _wait_until_gone(processes: list[psutil.Process], seconds: float = 10) -> None:
    """Unlike psutil.wait_procs, not for zombies: in a container nothing may ever reap them."""
    deadline = time.monotonic() + seconds
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != "zombie" and time.monotonic() < deadline:
                time.sleep(0.05)


def free_port(preferred: int) -> int:
    try:
        listener = socket.create_server((_HOST, preferred))
    except OSError:
        listener = socket.create_server((_HOST, 0))
    with listener:
        return listener.getsockname()[1]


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
            clones = {WORKER_FOLDER: str(workspace.local / "worker")}
            services.start(f"worker-{role}", [*_WORKER, pool], **env, **_ALERT, **clones)
    if "mlflow" in services.running:
        services.wait_for("mlflow", "/health")
    return prefect_url, mlflow_url


def api_of(prefect_url: str) -> str:
    return prefect_url.rstrip("/").removesuffix("/api") + "/api"


def check_prefect(url: str) -> None:
    try:
        httpx.get(f"{api_of(url)}/health", timeout=10).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            without_passwords(f"No Prefect server answers at {url} ({error}). ")
            + "Start it, or correct its address."
        ) from None


def worker(prefect_url: str, pool: str) -> None:
    """In the foreground. Its clones go in the current folder."""
    check_prefect(prefect_url)
    own = {"PREFECT_API_URL": api_of(prefect_url), WORKER_FOLDER: str(Path.cwd())}
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvpe("prefect", [*_WORKER, pool], _ALERT | environment(**own))


def down() -> None:
    services = Services(Workspace.find())
    services.stop()
    print(f"Stopped {', '.join(services.running)}." if services.running else "Nothing was running.")
