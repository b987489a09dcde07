"""A site's surroundings on loopback, for tests and benchmarks: cameras, a broker, and `watch`."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from beltwatch.common.yaml_file import write_yaml
from beltwatch.processes.loopback import free_port
from beltwatch.processes.programs import environment

T = TypeVar("T")
CAMERA_PASSWORD = "camera-secret-7"
TOKEN, INSTALL_TOKEN = "console-token-0123456789", "install-token-0123456789"
_PATH = f"{Path(__file__).parents[1]}/build/tools/bin:{environment()['PATH']}:/usr/sbin"


def until(found: Callable[[], T | None], seconds: float = 90, pause: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, httpx.TransportError):
            if result := found():
                return result
        time.sleep(pause)
    raise TimeoutError(f"Still waiting after {seconds} s.")


def is_listening(port: int) -> bool:
    socket.create_connection(("127.0.0.1", port), 1).close()
    return True


class Rig(contextlib.AbstractContextManager):
    def __init__(self, folder: Path) -> None:
        self.folder, self.processes = folder, dict[str, psutil.Popen]()
        self.ports = {name: free_port(0) for name in ("rtsp", "mqtt", "http", "modbus")}
        self.url = f"http://127.0.0.1:{self.ports['http']}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)
        self.messages: list[dict[str, Any]] = []  # from the broker
        self._subscriber: Client | None = None

    def __exit__(self, *_: object) -> None:
        for name in list(self.processes):
            self.kill(name)
        if self._subscriber:
            self._subscriber.loop_stop()

    def start(self, name: str, program: str | Path, *arguments: object, **how: Any) -> psutil.Popen:
        path = shutil.which(program, path=_PATH)
        assert path, f"{program} is not installed. .ci/run shows how to install it."
        with (
            (self.folder / f"{name}.out").open("a") as out,
            (self.folder / f"{name}.err").open("a") as err,
        ):
            command = [path, *map(str, arguments)]
            self.processes[name] = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                **{"cwd": self.folder, "env": environment()} | how,
            )
        return self.processes[name]

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process][::-1]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

    def start_rtsp_server(self, **more: str) -> None:
        anyone = {"user": "any", "permissions": [{"action": "publish"}]}
        viewer = {"user": "viewer", "pass": CAMERA_PASSWORD, "permissions": [{"action": "read"}]}
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "rtspAddress": f"127.0.0.1:{self.ports['rtsp']}",
            "rtspTransports": ["tcp"],
            "readTimeout": "60s",
            "authInternalUsers": [anyone, viewer],
            "paths": {"all_others": {}},
        }
        write_yaml(self.folder / "mediamtx.yml", settings | more)
        self.start("rtsp", "mediamtx", "mediamtx.yml")
        until(lambda: is_listening(self.ports["rtsp"]), 20)

    def stream(self, camera: str, h264: Path, pace: float = 1) -> str:
        """Plays the file round and round. Returns its address."""
        place = f"127.0.0.1:{self.ports['rtsp']}/{camera}"
        source = ["-readrate", pace, "-stream_loop", -1, "-i", h264, "-c", "copy"]
        self.start(
            camera,
            "ffmpeg",
            "-v",
            "error",
            *source,
            "-f",
            "rtsp",
            "-rtsp_transport",
            "tcp",
            f"rtsp://{place}",
        )
        return f"rtsp://viewer:{CAMERA_PASSWORD}@{place}"

    def start_broker(self, *more_settings: str) -> None:
        """It keeps its sessions on disk, so the subscriber loses nothing to a restart."""
        settings = [
            f"listener {self.ports['mqtt']} 127.0.0.1",
            "allow_anonymous true",
            "set_tcp_nodelay true",
            "persistence true",
            "autosave_on_changes true",
            "autosave_interval 1",
            f"persistence_location {self.folder}/",
            *["user root"] * (os.geteuid() == 0),
            *more_settings,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
        self.start("broker", "mosquitto", "-c", "mosquitto.conf")
        until(lambda: is_listening(self.ports["mqtt"]), 20)
        if self._subscriber is None:
            self._subscriber = client = Client(
                CallbackAPIVersion.VERSION2, "rig", clean_session=False
            )

            @client.connect_callback()
            def subscribe(*_: object) -> None:
                client.subscribe("beltwatch/#", qos=1)

            client.on_message = lambda _, __, message: self.messages.append(
                json.loads(message.payload) | {"topic": message.topic, "received": time.time()}
            )
            client.reconnect_delay_set(1, 1)
            client.connect("127.0.0.1", self.ports["mqtt"])
            client.loop_start()
            until(client.is_connected)

    def write_site(self, **site: Any) -> None:
        http = {"port": self.ports["http"], "install_token": INSTALL_TOKEN} | site.get("http", {})
        write_yaml(
            self.folder / "site.yaml", json.loads(json.dumps(site | {"http": http}, default=str))
        )

    def watch(self, program: str | Path = "beltwatch") -> psutil.Popen:
        process = self.start("watch", program, "watch", "site.yaml")
        until(lambda: process.poll() is not None or is_listening(self.ports["http"]))
        assert process.poll() is None, (self.folder / "watch.err").read_text()
        return process

    def status(self) -> dict[str, Any]:
        return self.http.get("/api/status").json()

    def printed(self, **wanted: Any) -> list[dict[str, Any]]:
        lines = (self.folder / "watch.out").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if wanted.items() <= event.items()]

    def published(self, **wanted: Any) -> list[dict[str, Any]]:
        return [event for event in list(self.messages) if wanted.items() <= event.items()]


def to_h264(clip: Path, out: Path, *options: str) -> Path:
    """As a camera sends it: no B-frames, and a key frame every two seconds."""
    encoding = ["-c:v", "libx264", "-preset", "superfast", "-bf", "0", "-g", "20", *options]
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", clip, *encoding, out], check=True)
    return out
