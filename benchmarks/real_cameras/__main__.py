"""`make cameras`: commissioning, alarms and health on real clips. It needs no trained model.

python -m real_cameras DATA [PART ...]
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from tabulate import tabulate

from beltwatch.inference.belt import read_belt
from beltwatch.processes.programs import run
from beltwatch.vision.geometry import UNIT_SQUARE, homography, polygon_mask, warp_points
from real_cameras import faults
from real_cameras.clips import Clips
from real_cameras.live import live_faults

_OUTCOME = ["objects", "alarmed", "other alarms", "first fault", "lost in silence"]


def commissioning(clips: Clips) -> Iterator[list[object]]:
    for name, truth in clips.truth.items():
        if not truth["speed"]:
            continue
        out = clips.folder / "commissioned" / name
        arguments = map(str, [clips.marker, clips.raw(name), "--out", out])
        run(clips.folder, "beltwatch", "commission", *arguments)
        survey, belt = (
            json.loads((out / "commission.json").read_text()),
            read_belt(out / "belt.json"),
        )
        assert belt.size
        polygon = np.array(truth["belt"], float)
        found, true = (polygon_mask(np.array(p), belt.size) for p in (belt.points, polygon))
        # Each speed is at the middle of its own polygon, so perspective parts them a little.
        to_frame = homography(UNIT_SQUARE, polygon)
        ends = warp_points(np.array([[0.495, 0.5], [0.505, 0.5]]), to_frame)
        true_speed = 100 * np.linalg.norm(ends[1] - ends[0]) * truth["speed"]
        video, objects, _ = clips.ridden(name)
        watched = clips.watch(video, None, model=out)
        yield [
            name,
            (found & true).sum() / true.sum(),
            (found & true).sum() / (found | true).sum(),
            survey["travel"]["pixels_per_second"] / true_speed,
            f"{sum(watched.alarms_for(passage) == 1 for passage in objects)} of {len(objects)}",
            watched.was_always_ok,
        ]


def riding(clips: Clips) -> Iterator[list[object]]:
    for name in clips.truth:
        row: list[object] = [
            name,
            clips.watch(clips.raw(name), clips.ridden(name)[2]).was_always_ok,
        ]
        for pace in (1, 0.6):
            video, objects, belt = clips.ridden(name, pace)
            watched = clips.watch(video, belt)
            once = sum(watched.alarms_for(passage) == 1 for passage in objects)
            row += [f"{once} of {len(objects)}", len(watched.alarms), watched.was_always_ok]
        yield row


def spoiling(clips: Clips) -> Iterator[list[object]]:
    kinds = (
        faults.polygons,
        faults.objects_that_differ,
        faults.spoiled_pictures,
        faults.spoiled_streams,
    )
    return chain.from_iterable(kind(clips) for kind in kinds)


PARTS = {
    "commissioning": (
        commissioning,
        ["clip", "holds", "IoU", "speed / true", "bars alarmed once", "ok"],
    ),
    "riding": (
        riding,
        ["clip", "ok", "pace 1: once", "alarms", "ok", "pace 0.6: once", "alarms", "ok"],
    ),
    "faults": (spoiling, ["case", *_OUTCOME]),
    "live": (live_faults, ["case", *_OUTCOME]),
}

if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    if not (data / "video" / "clips.json").exists():
        sys.exit(f"{data} has no video/clips.json. Give the data's folder: make cameras DATA=...")
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or PARTS:
            rows, header = PARTS[part]
            table = tabulate(
                list(rows(Clips(data, Path(scratch)))), header, "github", floatfmt=".2f"
            )
            print(f"\n{table}", flush=True)
