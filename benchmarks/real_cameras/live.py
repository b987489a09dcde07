"""Faults of a live camera, through a real RTSP server."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from real_cameras.clips import Clips
from rig import Rig, until

_SECONDS = 13  # of each fault
_BAR_SECONDS = 2.3  # between two of `ride.py`'s bars on this clip


def _session(
    clips: Clips, name: str, fault: Callable[[Rig], object], **camera: object
) -> list[object]:
    """A live stream has no fixed start, so its bars are counted and not matched."""
    video, _, belt = clips.ridden("mine-running")
    folder = clips.folder / "live" / name.replace(" ", "-").replace(",", "")
    folder.mkdir(parents=True)
    with Rig(folder) as rig:
        rig.start_rtsp_server()
        source = rig.stream("camera", _as_camera(clips, video))
        own = {"source": source, "belt": clips.belt_file(belt)} | camera
        rig.write_site(model=clips.marker, cameras={"camera": own})
        rig.watch()
        until(lambda: any(event["state"] != "offline" for event in rig.printed(type="health")))
        before = len(rig.printed(type="alarm"))
        fault(rig)
        began, first_fault = time.monotonic(), ""
        while (seconds := time.monotonic() - began) < _SECONDS:
            state = rig.status()["cameras"]["camera"]["state"]
            if state != "ok" and not first_fault:
                first_fault = f"{state} after {seconds:.1f} s"
            time.sleep(0.1)
        times = [
            alarm["source_seconds"] for alarm in rig.printed(type="alarm")[max(0, before - 1) :]
        ]
    skipped = int(np.maximum(np.round(np.diff(times) / _BAR_SECONDS) - 1, 0).sum())
    is_silent = not first_fault and (skipped or len(times) < 3)
    return [
        name,
        "",
        len(times),
        "",
        f"{first_fault or 'ok'}; then {state}",
        max(skipped, 1) * bool(is_silent),
    ]


def _as_camera(clips: Clips, video: Path) -> Path:
    path = clips.folder / "camera.mp4"
    return path if path.exists() else clips.altered(video, lambda p, _: p, name=path.name)


def live_faults(clips: Clips) -> Iterator[list[object]]:
    video = clips.ridden("mine-running")[0]

    def stall(rig: Rig) -> None:
        rig.processes["rtsp"].suspend()
        time.sleep(4)
        rig.processes["rtsp"].resume()

    def slow_down(rig: Rig) -> None:
        rig.kill("camera")
        rig.stream("camera", _as_camera(clips, video), pace=0.5)

    def reconnecting_as(alter: Callable[[np.ndarray], np.ndarray]) -> Callable[[Rig], None]:
        other = clips.altered(video, lambda picture, _: alter(picture), 20, name="other.mp4")

        def reconnect(rig: Rig) -> None:
            time.sleep(2)
            rig.kill("camera")
            rig.stream("camera", other)

        return reconnect

    def turned(picture: np.ndarray) -> np.ndarray:
        return cv2.resize(np.roll(picture, (30, -60), axis=(0, 1)), (720, 576))

    yield _session(clips, "half a frame a second", lambda _: None, max_fps=0.5)
    yield _session(clips, "a 4 s stall, then a burst", stall)
    yield _session(clips, "a stream that falls behind", slow_down)
    yield _session(clips, "turned, and back at another size", reconnecting_as(turned))
    wide = reconnecting_as(lambda picture: cv2.resize(picture, (640, 360)))
    yield _session(clips, "back in another shape", wide)
