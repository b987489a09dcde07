"""What the rows share: the workspace, its frames, and how a row is measured and shown."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.common.sampling import spread
from beltwatch.config.params import editing_params
from beltwatch.inference.belt import read_belt, write_belt
from beltwatch.inference.images import read_image, to_jpeg
from beltwatch.processes.programs import environment, run

CAMERAS = ("top", "along", "dark")
FULL_HD = (1920, 1080)
CANDIDATE = "fast"
# Test mAP50 of stock YOLO26n after 100 epochs at 320 pixels, from an earlier run of over an hour.
PEER_AT_100_EPOCHS = (41.6, 0.0, 8.0)


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: float | None  # None for a budget, which `target` then gives in the row's unit
    unit: str
    target: float | None
    note: str = ""

    @property
    def cells(self) -> list[str]:
        ours = f"{self.ours:.4g} {self.unit}"
        if self.peer is None:
            assert self.target
            verdict = "holds" if self.ours < self.target else "MISSED"
            return [self.work, ours, "", "", f"under {self.target:g}: {verdict}", self.note]
        is_a_time = self.unit in ("ms", "s")
        ratio = self.peer / self.ours if is_a_time else self.ours / self.peer
        goal = self.target and f"{self.target:g}x: {'holds' if ratio >= self.target else 'MISSED'}"
        peer = f"{self.peer:.4g} {self.unit}"
        return [self.work, ours, peer, f"{ratio:.1f}x", goal or "", self.note]


@dataclass(frozen=True)
class Bench:
    folder: Path
    peer_epochs: int

    frames = property(lambda self: self.folder / "restaged")
    belt = property(lambda self: self.frames / "top/belt.json")
    workspace = property(lambda self: self.folder / "workspace")
    model = property(lambda self: self.workspace / "models" / CANDIDATE)
    peer = property(lambda self: self.folder / f"peer-{self.peer_epochs}")

    def prepare(self, data: Path) -> None:
        """Everything here is kept, so a second run only measures."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.frames / "dark/belt.json").exists():
            if not (data / "restage.py").exists():
                raise UserError(f"{data} has no restage.py. Give it: make speed DATA=...")
            run(self.folder, sys.executable, str(data / "restage.py"), "restaged")
        if not (self.workspace / "cameras/dark.dvc").exists():
            self.new_workspace(self.workspace, {"detector": "cafod", "preset": "fast"}, CAMERAS)
        subprocess.run(["dvc", "repro", "gate"], cwd=self.workspace, env=environment(), check=True)

    def new_workspace(self, folder: Path, candidate: dict, cameras: tuple[str, ...]) -> None:
        run(self.folder, "beltwatch", "init", str(folder))
        with editing_params(folder / "params.yaml") as params:
            params["candidates"], params["workers"]["schedule"] = {CANDIDATE: candidate}, None
        for camera in cameras:
            run(folder, "beltwatch", "add", camera, str(self.frames / camera))

    def map50(self) -> list[float]:
        figures = json.loads((self.workspace / "reports/metrics.json").read_text())[CANDIDATE]
        return [100 * figures[f"map50/camera/{camera}"] for camera in CAMERAS]

    def jpegs(self, size: tuple[int, int]) -> tuple[list[bytes], Path]:
        """Validation frames of each size's own belt file. Enlarged ones get a sensor's noise."""
        paths = spread(sorted(self.frames.glob("top/val/*.jpg")), 50)
        if size != FULL_HD:
            return [path.read_bytes() for path in paths], self.belt
        belt, rng = read_belt(self.belt), np.random.default_rng(0)
        assert belt.size
        write_belt(self.folder / "1080p.json", np.multiply(belt.points, size) / belt.size, "", size)
        noise = rng.normal(0, 2, (*size[::-1], 1)).repeat(3, axis=2)
        large = (cv2.add(cv2.resize(read_image(p), size), noise, dtype=cv2.CV_8U) for p in paths)
        return [to_jpeg(picture, 85) for picture in large], self.folder / "1080p.json"


def on_one_core() -> None:
    """For this process and its children, before a runtime has counted the cores."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(works: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's median seconds. They take turns, because a shared machine's speed drifts."""
    times = [[seconds_of(work) for work in works] for _ in range(rounds)]
    return np.median(times, axis=0).tolist()
