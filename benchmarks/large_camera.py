"""Time and memory of ingesting 10,000 and 100,000 made-up frames.

python benchmarks/large_camera.py FOLDER
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.parallel import in_parallel
from beltwatch.inference.images import to_jpeg
from beltwatch.processes.programs import environment, run

_FRAMES_PER_CLIP = 1000


def write_frames(folder: Path, count: int) -> None:
    """Each differs from every other, and has two boxes in YOLO text."""

    def write(number: int) -> None:
        rng, clip = np.random.default_rng(number), folder / f"clip{number // _FRAMES_PER_CLIP}"
        clip.mkdir(parents=True, exist_ok=True)
        picture = cv2.resize(rng.integers(0, 256, (12, 16, 3), np.uint8), (640, 480))
        (clip / f"{number}.jpg").write_bytes(to_jpeg(picture))
        boxes = [(rng.integers(3), *rng.uniform(0.2, 0.8, 2).round(4)) for _ in range(2)]
        lines = (f"{kind} {x} {y} 0.1 0.1\n" for kind, x, y in boxes)
        (clip / f"{number}.txt").write_text("".join(lines))

    list(in_parallel(write, range(count)))


def measured(folder: Path, *command: str) -> str:
    """Its seconds, and the peak memory of the largest of its processes."""
    started = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.monotonic() - started:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


if __name__ == "__main__":
    for count in (10_000, 100_000):
        folder = Path(sys.argv[1], str(count)).resolve()
        write_frames(folder / "frames", count)
        run(folder, "beltwatch", "init", "workspace")
        add = ("beltwatch", "add", "camera", "../frames")
        for command in (
            ("beltwatch", "inspect", "../frames"),
            add,
            add,
            ("dvc", "repro", "ingest"),
        ):
            print(count, *command, measured(folder / "workspace", *command), flush=True)
