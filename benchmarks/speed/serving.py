"""The rows that run a service: HTTP requests, and cameras."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np

from beltwatch.inference.belt import write_belt
from beltwatch.processes.loopback import free_port, wait_until_ready
from beltwatch.processes.programs import environment, run
from beltwatch.simulate.cameras import POSES
from beltwatch.simulate.scene import FRAME
from beltwatch.simulate.site import RATE, write_clip
from rig import Rig, to_h264, until
from speed import peer
from speed.bench import FULL_HD, Bench, Row

CORES = sorted(os.sched_getaffinity(0))
_SCRIPT = """wrk.method = "POST"
wrk.body = io.open("{body}", "rb"):read("*a")
wrk.headers["Content-Type"] = "{kind}"
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.timeout + summary.errors.read
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000, failed)
end
"""


@contextlib.contextmanager
def _serving(command: list[str], **env: str) -> Iterator[str]:
    port, quiet = free_port(0), subprocess.DEVNULL
    server = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        cwd=Path(__file__).parents[1],
        env=environment(**env),
        stdout=quiet,
        stderr=quiet,
    )
    try:
        wait_until_ready(server, f"http://127.0.0.1:{port}")
        yield f"http://127.0.0.1:{port}/detect"
    finally:
        server.terminate()
        server.wait()


def _load(folder: Path, request: httpx.Request, clients: int, seconds: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in ms. wrk shares the cores, and takes little."""
    (folder / "body").write_bytes(request.read())
    kind = request.headers.get("content-type", "image/jpeg")
    (folder / "post.lua").write_text(_SCRIPT.format(body=folder / "body", kind=kind))
    options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=20s", "-s", "post.lua"]
    output = run(folder, "wrk", *options, str(request.url))
    rate, p99, failed = map(float, re.findall(r"result\s(.*)", output)[0].split())
    assert not failed, output
    time.sleep(0.5)  # until the requests that wrk has left are done
    return rate, p99


def http(bench: Bench) -> list[Row]:
    """The peer runs with one worker and with one on each core; the better counts."""
    data, rows = bench.jpegs((640, 640))[0][0], []
    with contextlib.ExitStack() as servers:
        ours = ["beltwatch", "serve", str(bench.model), "--belt", str(bench.belt)]
        requests = [httpx.Request("POST", servers.enter_context(_serving(ours)), content=data)]
        for workers in {1, len(CORES)}:
            env = {"PEER_WORKERS": str(workers), "PEER_MODEL": str(peer.best_export(bench, 320))}
            url = servers.enter_context(
                _serving(["bentoml", "serve", "speed.peer_service:Peer"], **env)
            )
            requests.append(
                httpx.Request("POST", url, files={"image": ("a.jpg", data, "image/jpeg")})
            )
        for request in requests:
            _load(bench.folder, request, 8, 6)  # the peer loads its model on the first request
        for clients in (1, 8, 64):
            turns = [[_load(bench.folder, r, clients, 2) for r in requests] for _ in range(3)]
            own, *others = np.median(turns, axis=0).tolist()
            note = f"p99 {own[1]:.0f} ms against {max(others)[1]:.0f}"
            rows.append(
                Row(f"HTTP, {clients} at once", own[0], max(others)[0], "requests/s", 2, note)
            )
    return rows


def _video(bench: Bench) -> Path:
    """A simulated belt, since the real frames are stills."""
    video, pose = bench.folder / "1080p.mp4", POSES[0]
    if not video.exists():
        write_clip(bench.folder / "clip.mp4", pose, 30, 3.2, 0.05, seed=1)
        as_camera = ["-vf", "scale={}:{}".format(*FULL_HD), "-b:v", "4M"]
        to_h264(bench.folder / "clip.mp4", video, *as_camera)
    write_belt(video.with_name("camera.json"), np.multiply(pose.belt, FULL_HD) / FRAME, "", FULL_HD)
    return video


def _watch(bench: Bench, count: int, seconds: int) -> tuple[float, float, float]:
    """The slowest camera's frames a second, the cores used, and the most megabytes."""
    camera = {"source": _video(bench), "belt": bench.folder / "camera.json", "loop": True}
    shutil.rmtree(bench.folder / "site", ignore_errors=True)
    (bench.folder / "site").mkdir()
    with Rig(bench.folder / "site") as rig:
        rig.write_site(model=bench.model, cameras={f"camera-{n}": camera for n in range(count)})
        process = rig.watch()

        def counters() -> np.ndarray:
            frames = [camera["frames"] for camera in rig.status()["cameras"].values()]
            return np.array([time.monotonic(), sum(process.cpu_times()[:2]), *frames])

        until(lambda: counters()[2:].min() > 2 * RATE)
        first, memory = counters(), []
        for _ in range(seconds):
            time.sleep(1)
            memory.append(process.memory_info().rss / 1e6)
        elapsed, busy, *frames = counters() - first
    return min(frames) / elapsed, busy / elapsed, max(memory)


def _peer_cameras(bench: Bench, tracker: str) -> float:
    """A process on each core reads the file flat out, which no live camera would let it do."""
    command = [sys.executable, "-m", "speed.peer", "track", str(peer.best_export(bench, 320))]
    tracking = [
        subprocess.Popen([*command, _video(bench), tracker, str(core)], stdout=subprocess.PIPE)
        for core in CORES
    ]
    return sum(float(each.communicate()[0].split()[-1]) for each in tracking) / RATE


def cameras(bench: Bench) -> list[Row]:
    _, cores, megabytes = _watch(bench, 4, 40)  # long enough to fill what each camera keeps
    count = round(1.1 * 4 * len(CORES) / cores)
    while (measured := _watch(bench, count, 10))[0] < 0.97 * RATE and count > 1:
        count -= 1
    work, note = "1080p H.264 cameras at 10 frames a second", f"{measured[2]:.0f} MB"
    return [
        Row(work, count, _peer_cameras(bench, ""), "cameras", 2, note),
        Row(
            "the same; peer with ByteTrack",
            count,
            _peer_cameras(bench, "bytetrack.yaml"),
            "cameras",
            None,
        ),
        Row("a site of four such cameras", megabytes, None, "MB", 400, f"{cores:.2f} cores"),
    ]
