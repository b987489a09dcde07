"""`make benchmark`: the three-camera benchmark, through the real pipeline.

python benchmarks/three_cameras.py DATA WORKSPACE
"""

import contextlib
import json
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from beltwatch.common.errors import UserError
from beltwatch.config.params import editing_params
from beltwatch.demo.walkthrough import Walkthrough, post_image
from beltwatch.inference.belt import read_belt
from beltwatch.processes.programs import run
from beltwatch.vision.geometry import polygon_mask

UNLABELLED = {"top": "val", "along": "unlabelled", "dark": "unlabelled"}


class PeakMemory(threading.Thread):
    """Of every process that works in the workspace; servers detach, so they are no children."""

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        self.folder, self.peak = folder, 0

    def run(self) -> None:
        while True:
            total = 0
            for process in psutil.process_iter():
                with contextlib.suppress(psutil.Error):
                    if Path(process.cwd()).is_relative_to(self.folder):
                        total += process.memory_full_info().pss
            self.peak = max(self.peak, total)
            time.sleep(5)


def belt_iou(proposed: Path, moving: list[list[int]]) -> float:
    belt = read_belt(proposed)
    assert belt.size
    first, second = (polygon_mask(np.array(p, float), belt.size) for p in (belt.points, moving))
    return float((first & second).sum() / (first | second).sum())


def benchmark(data: Path, folder: Path) -> None:
    if not (data / "restage.py").exists():
        raise UserError(
            f"{data} has no restage.py. Give the data's folder: make benchmark DATA=..."
        )
    started, memory = time.monotonic(), PeakMemory(folder)
    memory.start()
    user = Walkthrough(folder)
    user.do(sys.executable, data / "restage.py", "restaged")
    for camera in UNLABELLED:
        user.do("beltwatch", "add", camera, f"restaged/{camera}")
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["cafod"]["max_minutes"] = 50  # binds only on a slow machine
        params["candidates"]["yolo"]["epochs"] = 12
        params["gate"]["critical_classes"] = ["armature"]
    try:
        user.run_deployment("train-all")
    except UserError:
        if not (folder / "reports/verdict.json").exists():  # a refusal is a result too
            raise
    with user.serving("models/cafod", "--belt", "restaged/top/belt.json") as url:
        print(post_image(url, min(folder.glob("restaged/top/val/*.jpg"))))

    metrics = json.loads((folder / "reports/metrics.json").read_text())
    rows = {name: [m[f"map50/camera/{c}"] for c in UNLABELLED] for name, m in metrics.items()}
    poses = json.loads((data / "cameras.json").read_text())  # only to score the proposed belts
    fitted, ious = [], []
    for camera, split in UNLABELLED.items():
        out = f"commissioned/{camera}"
        user.do(
            "beltwatch", "commission", "models/cafod", f"restaged/{camera}/{split}", "--out", out
        )
        scores = run(folder, "beltwatch", "score", out, f"restaged/{camera}/test", "--json")
        fitted.append(json.loads(scores)["map50"])
        ious.append(belt_iou(folder / out / "belt.json", poses[camera]["load"]))
    rows |= {"cafod, commissioned": fitted, "proposed belt, IoU %": ious}

    print("\n" + (folder / "reports/report.md").read_text("utf-8"))
    print(f"{'test mAP50':24}" + "".join(f"{camera:>8}" for camera in UNLABELLED))
    for name, values in rows.items():
        print(f"{name:24}" + "".join(f"{100 * value:8.1f}" for value in values))
    minutes = (time.monotonic() - started) / 60
    print(f"\n{minutes:.0f} minutes; at most {memory.peak / 1e9:.1f} GB in all processes together")


if __name__ == "__main__":
    try:
        benchmark(*(Path(argument).resolve() for argument in sys.argv[1:]))
    except UserError as error:
        sys.exit(str(error))
