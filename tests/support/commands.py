"""Runs commands as a user would."""

import contextlib
import json
import subprocess
from pathlib import Path

import httpx
import psutil

from beltwatch.processes.loopback import free_port, wait_until_ready
from beltwatch.processes.programs import environment


def call(folder, *command, status=0):
    """Run a command as a user would. Returns all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(COLUMNS="200"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@contextlib.contextmanager
def running(folder, *command, **env):
    port = free_port(0)
    words = [*map(str, command), "--port", str(port)]
    server = psutil.Popen(words, cwd=folder, env=environment(**env), stdout=subprocess.DEVNULL)
    try:
        wait_until_ready(server, f"http://127.0.0.1:{port}")
        listening = [c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            yield http
    finally:
        server.terminate()
        server.wait()


def load(path):
    return json.loads(Path(path).read_text())
