"""Finds a port for a server of this machine, and waits for that server to answer."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable

import httpx

from beltwatch.common.errors import UserError

HOST = "127.0.0.1"
_START_SECONDS = 180


def free_port(preferred: int) -> int:
    try:
        listener = socket.create_server((HOST, preferred))
    except OSError:
        listener = socket.create_server((HOST, 0))
    with listener:
        return listener.getsockname()[1]


def answers_in_time(url: str, is_alive: Callable[[], bool]) -> bool:
    """Asks until it answers with success, its process ends, or it is too late."""
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(timeout=5, trust_env=False) as client:  # no proxy
        while is_alive() and time.monotonic() < deadline:
            with contextlib.suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return True
            time.sleep(0.2)
    return False


def wait_until_ready(server: subprocess.Popen, url: str) -> None:
    """For `beltwatch serve` or a Bento."""
    if not answers_in_time(f"{url}/readyz", lambda: server.poll() is None):
        raise UserError(f"The service at {url} did not start.")
