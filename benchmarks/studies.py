"""Two studies on the benchmark's frames, each trained through `dvc repro`.

python benchmarks/studies.py ideas DATA WORKSPACE       what each idea adds, on validation frames
python benchmarks/studies.py own-labels DATA WORKSPACE  the same recipe on `dark`'s own labels
"""

import json
import sys
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from beltwatch.commission.fit import commission
from beltwatch.config.params import editing_params
from beltwatch.data.scan import scan
from beltwatch.demo.walkthrough import Walkthrough
from beltwatch.evaluation.folder_scores import score_source
from beltwatch.inference.belt import read_belt
from beltwatch.inference.bundle import BACKGROUND_FILE, read_manifest, write_manifest

POSES = json.loads((Path(__file__).parent / "validation_poses.json").read_text())
CAMERAS = ["top", *POSES]
QUICK = {"epochs": 4, "backbone": "convnext_atto.d2_in1k"}
RECIPES: dict[str, dict[str, Any]] = {
    "every idea": {},
    "no rectifying": {"candidates.cafod.view": {"mode": "frame", "width": 256, "height": 256}},
    "no even light": {"candidates.cafod.view": {"even_light": False}},
    "no flip, stretch or turn": {
        "augment": {"flip": False, "stretch": 1, "quarter_turn": 0, "squeeze": 0}
    },
    "no paste or balance": {"augment": {"paste": 0, "balance": 0}},
    "no camera faults": {"augment": {"grey": 0, "degrade": 0, "overlay": 0, "clutter": 0}},
}


def restage(user: Walkthrough, data: Path, poses: dict[str, Any]) -> None:
    (user.folder / "poses.json").write_text(json.dumps(poses))
    user.do(sys.executable, data / "restage.py", "restaged", "--cameras", "poses.json")


def map50(bundle: Path, frames: Path, belt: Path | None = None) -> float:
    scores = score_source(bundle, scan(frames), read_belt(belt) if belt else None)
    overall = scores.groups["pooled"].overall
    assert overall
    return 100 * overall.map50


def commissioned_rows(folder: Path, bundle: Path) -> dict[str, list[float]]:
    rows: dict[str, list[float]] = {"commissioned": [], "commissioned, belt only": []}
    for camera in CAMERAS:
        frames, out = folder / "restaged" / camera / "val", folder / "commissioned" / camera
        commission(bundle, frames, None, out)
        rows["commissioned"].append(map50(out, frames))
        manifest = read_manifest(out)
        without = {name: sum for name, sum in manifest.checksums.items() if name != BACKGROUND_FILE}
        write_manifest(out, replace(manifest, checksums=without))
        rows["commissioned, belt only"].append(map50(out, frames))
    return rows


def ideas(user: Walkthrough, data: Path) -> None:
    """Stops at export, so no test frame is read."""
    restage(user, data, POSES | {"top": json.loads((data / "cameras.json").read_text())["top"]})
    user.do("beltwatch", "add", "top", "restaged/top")
    restaged, bundle = user.folder / "restaged", user.folder / "work/cafod/bundle"
    defaults, rows = (user.folder / "params.yaml").read_text(), {}
    for name, changes in RECIPES.items():
        (user.folder / "params.yaml").write_text(defaults)
        with editing_params(user.folder / "params.yaml") as params:
            params["candidates"]["cafod"].update(QUICK)
            for section, values in changes.items():
                reduce(lambda part, key: part[key], section.split("."), params).update(values)
        user.do("dvc", "repro", "export@cafod")
        rows[name] = [
            map50(bundle, restaged / c / "val", restaged / c / "belt.json") for c in CAMERAS
        ]
        if not changes:
            rows |= commissioned_rows(user.folder, bundle)
        print(f"\n{'validation mAP50':26}" + "".join(f"{camera:>9}" for camera in CAMERAS))
        for row, values in rows.items():
            print(f"{row:26}" + "".join(f"{value:9.1f}" for value in values), flush=True)


def own_labels(user: Walkthrough, data: Path) -> None:
    poses = json.loads((data / "cameras.json").read_text())
    restage(user, data, {"dark": poses["dark"] | {"splits": poses["top"]["splits"]}})
    user.do("beltwatch", "add", "dark", "restaged/dark")
    with editing_params(user.folder / "params.yaml") as params:
        del params["candidates"]["yolo"]
    user.do("dvc", "repro", "gate")
    user.do("beltwatch", "commission", "models/cafod", "restaged/dark/val", "--out", "commissioned")
    user.do("beltwatch", "score", "commissioned", "restaged/dark/test")


if __name__ == "__main__":
    study = {"ideas": ideas, "own-labels": own_labels}[sys.argv[1]]
    study(Walkthrough(Path(sys.argv[3])), Path(sys.argv[2]).resolve())
