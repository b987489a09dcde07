"""The runs behind docs/papers.md, as a user would make them.

python benchmarks/papers.py ablation DATA WORKSPACE     CAFOD's modules, on the three cameras
python benchmarks/papers.py sorting DATA WORKSPACE      the light YOLO's A and E, on simulated lumps
python benchmarks/papers.py waste-belt DATA WORKSPACE   the sorting template, on real frames
python benchmarks/papers.py coal-gangue DATA WORKSPACE  the same, on eleven photographs
python benchmarks/papers.py overfit DATA WORKSPACE      the paper preset, on four frames
"""

import json
import shutil
import sys
from pathlib import Path

from beltwatch.config.params import editing_params
from beltwatch.demo.walkthrough import Walkthrough


def ablation(folder: Path, data: Path) -> None:
    user = Walkthrough(folder)
    user.do(sys.executable, data / "restage.py", "restaged")
    for camera in ("top", "along", "dark"):
        user.do("beltwatch", "add", camera, f"restaged/{camera}")
    changes = ["--set=epochs=12", "--set=view.width=256", "--set=view.height=256"]
    user.do("beltwatch", "study", "ablation", *changes)


def sorting(folder: Path, data: Path) -> None:
    user = Walkthrough(folder, "sorting")
    user.do("beltwatch", "simulate", "simulated", "--template", "sorting")
    for camera in ("sorter", "sorter-dim"):
        user.do("beltwatch", "add", camera, f"simulated/{camera}")
    user.do("beltwatch", "study", "light-ablation", "--only", "A", "E", "--set=epochs=12")


def real_lumps(folder: Path, frames: Path, epochs: int) -> None:
    """So few frames want a pretrained backbone: CAFOD runs beside the template's candidate."""
    user = Walkthrough(folder, "sorting")
    user.do("beltwatch", "add", frames.name, frames)
    view = {"mode": "frame", "width": 160, "height": 160, "even_light": False}
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["light-yolo"].update(epochs=epochs, view=view)
        params["candidates"]["cafod"] = {"detector": "cafod", "epochs": epochs, "view": dict(view)}
        params["candidates"]["cafod"]["augment"] = {"grey": 0, "degrade": 0, "clutter": 0}
    user.do("dvc", "repro", "gate")


def overfit(folder: Path, data: Path) -> None:
    """The same four frames stand in every split, so the gate's figures are those of training."""
    user = Walkthrough(folder)
    user.do("beltwatch", "simulate", "simulated", "--frames", "16")
    source = folder / "simulated/overhead"
    coco = json.loads((source / "annotations.json").read_text())
    for split, copies in (("train", 20), ("val", 1), ("test", 1)):
        (folder / "four" / split).mkdir(parents=True)
        images, boxes = [], []
        for copy in range(copies):
            for image in coco["images"][::4]:
                name = f"{split}-{copy}-{image['id']}.jpg"
                shutil.copy(source / image["file_name"], folder / "four" / split / name)
                images.append({"id": name, "file_name": name})
                own = (box for box in coco["annotations"] if box["image_id"] == image["id"])
                boxes += [box | {"image_id": name} for box in own]
        labels = json.dumps(coco | {"images": images, "annotations": boxes})
        (folder / "four" / split / "labels.json").write_text(labels)
    user.do("beltwatch", "add", "four", "four")
    paper = {"detector": "cafod", "preset": "paper", "mvda": False, "epochs": 6, "batch": 4}
    with editing_params(folder / "params.yaml") as params:
        params["candidates"] = {"paper": paper | {"view": {"width": 128, "height": 96}}}
        params["gate"]["max_latency_ms"] = 2000
    user.do("dvc", "repro")


if __name__ == "__main__":
    name, data, folder = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
    if name in ("waste-belt", "coal-gangue"):
        real_lumps(folder, data / name, epochs=40)
    else:
        {"ablation": ablation, "sorting": sorting, "overfit": overfit}[name](folder, data)
