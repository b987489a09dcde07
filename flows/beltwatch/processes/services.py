"""The servers and workers that outlive the command that started them."""

import contextlib
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from beltwatch.common.errors import UserError
from beltwatch.common.files import read_json, write_json
from beltwatch.config.workspace import Workspace
from beltwatch.processes.loopback import HOST, answers_in_time, free_port
from beltwatch.processes.programs import environment

_MARK = "BELTWATCH_SERVICE"  # in the environment of all that a service starts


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
            arguments = ["--host", HOST, "--port", str(port)]
            self.start(name, command + arguments, f"http://{HOST}:{port}", **env)
        return str(self.running[name].url)

    def wait_for(self, name: str, path: str) -> None:
        service = self.running[name]
        if answers_in_time(f"{service.url}{path}", lambda: service.process is not None):
            return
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
