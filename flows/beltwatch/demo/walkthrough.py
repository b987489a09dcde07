"""Runs a user's commands in a workspace, aloud. The demo and the benchmark are made of these."""

import contextlib
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from beltwatch.common.errors import UserError
from beltwatch.processes.loopback import free_port, wait_until_ready
from beltwatch.processes.programs import environment, run


class Walkthrough:
    def __init__(self, folder: Path, template: str = "foreign-objects") -> None:
        """Starts from nothing, in place of what an earlier walkthrough left in `folder`."""
        self.folder = folder.absolute()
        if (self.folder / "params.yaml").exists():
            run(self.folder, "beltwatch", "down")
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.do("beltwatch", "init", ".", "--template", template)

    def start(self, *command: str | Path) -> subprocess.Popen:
        words = [str(word) for word in command]
        print(f"\n$ {shlex.join(words)}", flush=True)
        return subprocess.Popen(words, cwd=self.folder, env=environment())

    def do(self, *command: str | Path) -> None:
        if self.start(*command).wait():
            raise UserError(f"`{command[0]} {command[1]}` failed.")

    def run_deployment(self, *arguments: str) -> None:
        """Start the servers, run one deployment, and stop them again."""
        self.do("beltwatch", "up")
        try:
            self.do("prefect", "deployment", "run", *arguments, "--watch")
        finally:
            self.do("beltwatch", "down")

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


def post_image(url: str, image: Path) -> dict[str, Any]:
    answer = httpx.post(f"{url}/detect", content=image.read_bytes(), timeout=60, trust_env=False)
    return answer.raise_for_status().json()
