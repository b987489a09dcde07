"""RTSP cameras on one site: by default four at 720p, in the workspace that site_alarms.py leaves.

python benchmarks/site_soak.py WORKSPACE [MINUTES] [--model BUNDLE --clips CLIP...]

First a steady run. Then the stream, the broker and the process are killed, and two bad models
are rolled out. Then the steady run is repeated while a long history is searched and pruned, and
the site's files are damaged. It fails if an alarm or a stop was lost.
"""

import argparse
import shutil
import sqlite3
import sys
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import av
import numpy as np

from beltwatch.inference.belt import write_belt
from beltwatch.inference.bundle import read_manifest, write_manifest
from beltwatch.simulate.scene import FRAME
from rig import Rig, to_h264, until
from site_alarms import UNSEEN
from soak_losses import Operator, alarms_by_lap
from soak_storage import damaged_files, restart_with_history, searching

SIZE = (1280, 720)


@dataclass(frozen=True)
class Clip:
    camera: str
    h264: Path
    belt: Path

    @property
    def seconds(self) -> float:
        with av.open(self.h264) as video:
            return (video.duration or 0) / av.time_base


def unseen_clips(workspace: Path, folder: Path) -> list[Clip]:
    clips = []
    for pose in UNSEEN:
        clip = Clip(pose.name, workspace / f"720p-{pose.name}.mp4", folder / f"{pose.name}.json")
        if not clip.h264.exists():
            as_camera = ["-vf", "scale={}:{}".format(*SIZE), "-b:v", "4M"]
            to_h264(workspace / "unseen" / pose.name / "objects.mp4", clip.h264, *as_camera)
        write_belt(clip.belt, np.multiply(pose.belt, SIZE) / FRAME, "", SIZE)
        clips.append(clip)
    return clips


def given_clips(videos: list[Path], folder: Path) -> list[Clip]:
    return [
        Clip(
            f"camera{n}", to_h264(video, folder / f"{n}.mp4"), video.resolve().parent / "belt.json"
        )
        for n, video in enumerate(videos, 1)
    ]


def start(rig: Rig, model: Path, clips: list[Clip]) -> None:
    rig.start_rtsp_server()
    rig.start_broker()
    cameras = {c.camera: {"source": rig.stream(c.camera, c.h264), "belt": c.belt} for c in clips}
    mqtt = {"host": "127.0.0.1", "port": rig.ports["mqtt"]}
    rig.write_site(model=model, cameras=cameras, mqtt=mqtt, modbus={"port": rig.ports["modbus"]})
    rig.watch()
    until(lambda: rig.status()["healthy"])


def steady(rig: Rig, clips: list[Clip], minutes: int) -> dict[str, list[int]]:
    """Returns how many objects alarmed in each lap of each camera's clip."""
    process, memory, began = rig.processes["watch"], [], time.time()
    health_changes = len(rig.printed(type="health"))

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
    print(f"changes of health: {len(rig.printed(type='health')) - health_changes}")

    delays = []
    for clip in clips:
        alarms = [
            a for a in rig.published(type="alarm", camera=clip.camera) if a["received"] > began
        ]
        decoded = np.array([datetime.fromisoformat(alarm["time"]).timestamp() for alarm in alarms])
        # A frame that waited to be decoded is late against the stream's own clock: count that too.
        lateness = decoded - [alarm["source_seconds"] for alarm in alarms]
        received = np.array([alarm["received"] for alarm in alarms])
        delays += list(1000 * (received - decoded + lateness - lateness.min()))
    median, p99, most = np.percentile(delays, [50, 99, 100])
    print(f"{len(delays)} alarms, to MQTT: median {median:.0f}, p99 {p99:.0f}, most {most:.0f} ms")
    return {clip.camera: alarms_by_lap(rig, clip.camera, clip.seconds, began) for clip in clips}


def unseen_objects(at_ease: dict[str, list[int]], loaded: dict[str, list[int]]) -> int:
    """Counted only where every lap at ease gave the same number. Elsewhere, compare the means."""
    unseen = 0
    for camera, laps in loaded.items():
        before = at_ease[camera]
        assert before and laps, f"{camera} alarmed in no whole lap. Give the soak more minutes."
        verdict = "too uneven to count losses"
        if len(set(before)) == 1:
            missing = max(0, before[0] * len(laps) - sum(laps))
            verdict = f"passed unseen: {missing}"
            unseen += missing
        print(
            f"{camera}, objects a lap: {min(before)} to {max(before)} (mean {np.mean(before):.1f}) "
            f"at ease, {min(laps)} to {max(laps)} (mean {np.mean(laps):.1f}) under load; {verdict}"
        )
    return unseen


def kills(rig: Rig, clip: Clip, operator: Operator) -> None:
    def alarms_go_on(**wanted: str) -> None:
        before = len(rig.printed(type="alarm", **wanted))
        until(lambda: len(rig.printed(type="alarm", **wanted)) > before + 3)

    rig.kill(clip.camera)
    until(lambda: rig.published(type="health", camera=clip.camera, state="offline"))
    rig.stream(clip.camera, clip.h264)
    alarms_go_on(camera=clip.camera)
    rig.kill("broker")
    alarms_go_on()
    rig.kill("watch")
    rig.start_broker()
    rig.watch()
    operator.check_plc()
    alarms_go_on()
    database = sqlite3.connect(rig.folder / "site.state/events.db")
    stored = {event_id for [event_id] in database.execute("SELECT id FROM events").fetchall()}
    time.sleep(5)
    print(f"{len(stored)} events stored; lost: {len(stored - {m.get('id') for m in rig.messages})}")


def bad_rollouts(rig: Rig, model: Path) -> None:
    """The same weights, with thresholds that nothing reaches, and with none."""
    for name, threshold in (("blind", 0.99), ("jumpy", 0.0)):
        bad = Path(shutil.copytree(model, rig.folder / name))
        manifest, start = read_manifest(bad), time.monotonic()
        thresholds = dict.fromkeys(manifest.classes, threshold)
        write_manifest(bad, replace(manifest, thresholds=thresholds))
        rig.start(name, "beltwatch", "rollout", bad, "--site", "site.yaml").wait(120)
        last = rig.printed(type="rollout")[-1]
        print(f"{name}: {last['stage']} after {time.monotonic() - start:.0f} s: {last['text']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="the soak runs in its folder `soak`")
    parser.add_argument("minutes", type=int, nargs="?", default=30, help="of each steady run")
    parser.add_argument("--model", type=Path, help="default: the workspace's models/cafod")
    parser.add_argument("--clips", type=Path, nargs="+", help="each with belt.json beside it")
    parser.add_argument("--events", type=int, default=1_000_000, help="in the long history")
    parser.add_argument("--no-rollouts", action="store_true")
    given = parser.parse_args()
    workspace = given.workspace.resolve()
    model = (given.model or workspace / "models/cafod").resolve()
    folder = workspace / "soak"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    clips = given_clips(given.clips, folder) if given.clips else unseen_clips(workspace, folder)

    with Rig(folder) as rig:
        start(rig, model, clips)
        operator = Operator(rig)
        operator.start()
        at_ease = steady(rig, clips, given.minutes)
        kills(rig, clips[0], operator)
        if not given.no_rollouts:
            bad_rollouts(rig, model)
        restart_with_history(rig, given.events)
        operator.check_plc()
        with searching(rig):
            loaded = steady(rig, clips, given.minutes)
        lost = unseen_objects(at_ease, loaded)
        damaged_files(rig, operator)
        lost += operator.report()
    if lost:
        sys.exit("Alarms or stops were lost.")


if __name__ == "__main__":
    main()
