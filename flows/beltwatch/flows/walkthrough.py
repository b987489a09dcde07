"""Runs a user's commands in a workspace, aloud. The demo and the benchmark are made of these."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beltwatch.flows.programs import environment, run
from beltwatch.flows.services import free_port, open_direct
from beltwatch.inference.errors import UserError


class Walkthrough:
    def __init__(self, folder: Path) -> None:
        """Starts from nothing, in place of what an earlier walkthrough left in `folder`."""
        self.folder = folder.absolute()
        if (self.folder / "params.yaml").exists():
            run(self.folder, "beltwatch", "down")
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.do("beltwatch", "init", ".")

    def start(self, *command: str | Path, **options: Any) -> subprocess.Popen:
        words = [str(word) for word in command]
        print(f"\n$ {shlex.join(words)}", flush=True)
        return subprocess.Popen(words, cwd=self.folder, env=environment(), **options)

    def do(self, *command: str | Path) -> None:
        if self.start(*command).wait():
            raise UserError(f"`{command[0]} {command[1]}` failed.")

    def run_deployment(self, *arguments: str) -> None:
        """Start the servers, run one deployment, show its progress, and stop them again."""
        self.do("beltwatch", "up")
        try:
            watch = self.start("prefect", "deployment", "run", *arguments, "--watch")
            with (self.folder / ".beltwatch/logs/worker-gpu.log").open(errors="replace") as log:
                while watch.poll() is None:
                    for progress in re.findall(r" - (.*: epoch .* left)", log.read()):
                        print(progress, flush=True)
                    time.sleep(1)
        finally:
            self.do("beltwatch", "down")
        if watch.returncode:
            raise UserError(f"The flow failed. Its logs are in {self.folder / '.beltwatch/logs'}.")

    @contextlib.contextmanager
    def serving(self, *arguments: str | Path) -> Iterator[str]:
        port = free_port(3000)
        server = self.start("beltwatch", "serve", *arguments, "--port", str(port))
        url = f"http://127.0.0.1:{port}"
        try:
            wait_until_ready(server, url)
            yield url
        finally:
            server.terminate()
            server.wait()


def wait_until_ready(server: subprocess.Popen, url: str) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), open_direct(f"{url}/readyz", timeout=5):
            return
        time.sleep(0.2)
    raise UserError(f"The service at {url} did not start.")


def post_image(url: str, image: Path) -> dict[str, Any]:
    request = urllib.request.Request(f"{url}/detect", image.read_bytes())
    with open_direct(request, timeout=60) as answer:
        return json.load(answer)
