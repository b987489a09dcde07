"""Four 720p RTSP cameras on one site, in the workspace that site_alarms.py leaves.

python benchmarks/site_soak.py WORKSPACE [MINUTES]

First a steady run. Then the stream, the broker and the process are killed, and two bad models
are rolled out.
"""

import shutil
import sqlite3
import sys
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from beltwatch.inference.belt import write_belt
from beltwatch.inference.bundle import read_manifest, write_manifest
from beltwatch.simulate.scene import FRAME
from rig import Rig, to_h264, until
from site_alarms import UNSEEN

SIZE = (1280, 720)


def start(rig: Rig, workspace: Path) -> None:
    rig.start_rtsp_server()
    rig.start_broker()
    cameras = {}
    for pose in UNSEEN:
        video, belt = workspace / f"720p-{pose.name}.mp4", rig.folder / f"{pose.name}.json"
        if not video.exists():
            as_camera = ["-vf", "scale={}:{}".format(*SIZE), "-b:v", "4M"]
            to_h264(workspace / "unseen" / pose.name / "objects.mp4", video, *as_camera)
        write_belt(belt, np.multiply(pose.belt, SIZE) / FRAME, "", SIZE)
        cameras[pose.name] = {"source": rig.stream(pose.name, video), "belt": belt}
    mqtt = {"host": "127.0.0.1", "port": rig.ports["mqtt"]}
    rig.write_site(model=workspace / "models/cafod", cameras=cameras, mqtt=mqtt)
    rig.watch()
    until(lambda: rig.status()["healthy"])


def steady(rig: Rig, minutes: int) -> None:
    process, memory, began = rig.processes["watch"], [], time.time()

    def counters() -> np.ndarray:
        frames = [camera["frames"] for camera in rig.status()["cameras"].values()]
        return np.array([time.monotonic(), sum(process.cpu_times()[:2]), *frames])

    first = counters()
    for _ in range(minutes):
        time.sleep(60)
        memory.append(round(process.memory_info().rss / 1e6))
    seconds, busy, *frames = counters() - first
    print(f"frames a second: {np.divide(frames, seconds).round(2)}, on {busy / seconds:.2f} cores")
    print(f"MB, each minute: {memory}")
    print(f"changes of health: {len(rig.printed(type='health')) - len(frames)}")

    delays = []
    for pose in UNSEEN:
        alarms = [a for a in rig.published(type="alarm", camera=pose.name) if a["received"] > began]
        decoded = np.array([datetime.fromisoformat(alarm["time"]).timestamp() for alarm in alarms])
        # A frame that waited to be decoded is late against the stream's own clock: count that too.
        lateness = decoded - [alarm["source_seconds"] for alarm in alarms]
        received = np.array([alarm["received"] for alarm in alarms])
        delays += list(1000 * (received - decoded + lateness - lateness.min()))
    median, p99, most = np.percentile(delays, [50, 99, 100])
    print(f"{len(delays)} alarms, to MQTT: median {median:.0f}, p99 {p99:.0f}, most {most:.0f} ms")


def kills(rig: Rig, workspace: Path) -> None:
    def alarms_go_on(**wanted: str) -> None:
        before = len(rig.printed(type="alarm", **wanted))
        until(lambda: len(rig.printed(type="alarm", **wanted)) > before + 3)

    rig.kill("drift")
    until(lambda: rig.published(type="health", camera="drift", state="offline"))
    rig.stream("drift", workspace / "720p-drift.mp4")
    alarms_go_on(camera="drift")
    rig.kill("broker")
    alarms_go_on()
    rig.kill("watch")
    rig.start_broker()
    rig.watch()
    alarms_go_on()
    database = sqlite3.connect(rig.folder / "site.state/events.db")
    stored = {event_id for [event_id] in database.execute("SELECT id FROM events").fetchall()}
    time.sleep(5)
    print(f"{len(stored)} events stored; lost: {len(stored - {m.get('id') for m in rig.messages})}")


def bad_rollouts(rig: Rig, workspace: Path) -> None:
    """The same weights, with thresholds that nothing reaches, and with none."""
    for name, threshold in (("blind", 0.99), ("jumpy", 0.0)):
        bad = Path(shutil.copytree(workspace / "models/cafod", rig.folder / name))
        manifest, start = read_manifest(bad), time.monotonic()
        thresholds = dict.fromkeys(manifest.classes, threshold)
        write_manifest(bad, replace(manifest, thresholds=thresholds))
        rig.start(name, "beltwatch", "rollout", bad, "--site", "site.yaml").wait(120)
        last = rig.printed(type="rollout")[-1]
        print(f"{name}: {last['stage']} after {time.monotonic() - start:.0f} s: {last['text']}")


if __name__ == "__main__":
    workspace = Path(sys.argv[1]).resolve()
    shutil.rmtree(workspace / "soak", ignore_errors=True)
    (workspace / "soak").mkdir()
    with Rig(workspace / "soak") as rig:
        start(rig, workspace)
        steady(rig, int(sys.argv[2]) if len(sys.argv) > 2 else 30)
        kills(rig, workspace)
        bad_rollouts(rig, workspace)
