"""YOLO26n through Ultralytics' own API, with its stock settings."""

import contextlib
import io
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import beltwatch.detectors.yolo  # noqa: F401  (it keeps Ultralytics' settings private)
from beltwatch.common.files import load_json, write_json
from beltwatch.data.readers.source import SourceFrame
from beltwatch.data.scan import scan
from speed.bench import CAMERAS, Bench, in_turns

SIZES = (320, 640)
CLASSES = ["armature", "other", "wood"]
_MOST_BOXES = 16  # as many as ours has queries: a half-trained peer's 300 would slow its scoring


def model(path: Path | str) -> Any:
    from ultralytics import YOLO

    return YOLO(path, task="detect")


def write_set(folder: Path, frames: list[SourceFrame]) -> Path:
    """In YOLO's layout, which both sides read. Returns its data.yaml."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for number, frame in enumerate(frames):
        shutil.copyfile(frame.path, folder / f"images/{number}.jpg")
        lines = []
        for box in frame.boxes or ():
            low, high = np.reshape(box.xyxy, (2, 2)) / frame.size
            numbers = " ".join(f"{n:.6f}" for n in [*(low + high) / 2, *high - low])
            lines.append(f"{CLASSES.index(box.label)} {numbers}\n")
        (folder / f"labels/{number}.txt").write_text("".join(lines))
    write_json(folder / "data.yaml", {"train": "images", "val": "images", "names": CLASSES})
    return folder / "data.yaml"


def repeated_set(bench: Bench, count: int) -> Path:
    """`top`'s training and validation frames, over and over."""
    folder = bench.folder / f"frames-{count}"
    if not (folder / "data.yaml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        frames = [frame for frame in scan(bench.frames / "top").frames if frame.split != "test"]
        write_set(folder, [frames[number % len(frames)] for number in range(count)])
    return folder


def prepare(bench: Bench) -> dict[str, Any]:
    """Trains and exports once. Returns its epoch time, and by size its test mAP50."""
    record = bench.peer / "record.json"
    if record.exists():
        return load_json(record)
    import torch
    from ultralytics.utils import SETTINGS

    SETTINGS.update({name: False for name, value in SETTINGS.items() if value is True})
    shutil.rmtree(bench.peer, ignore_errors=True)
    training = scan(bench.frames / "top/train").frames
    data, network, ends = write_set(bench.peer / "train", training), model("yolo26n.yaml"), []
    # Ultralytics would leave a core idle.
    network.add_callback(
        "on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0)))
    )
    for moment in ("on_train_epoch_start", "on_train_epoch_end"):
        network.add_callback(moment, lambda _: ends.append(time.perf_counter()))
    options = {"plots": False, "val": False, "cache": "ram", "project": str(bench.peer)}
    amp = "bf16" if torch.cuda.is_available() else False  # its float16 check needs the internet
    network.train(data=data, epochs=bench.peer_epochs, imgsz=320, name="run", amp=amp, **options)
    found: dict[str, Any] = {"epoch_seconds": np.diff(ends)[::2].min(), "frames": len(training)}
    tests = [write_set(bench.peer / c, scan(bench.frames / c / "test").frames) for c in CAMERAS]
    for size in SIZES:
        weights = shutil.copy(bench.peer / "run/weights/last.pt", bench.peer / f"{size}.pt")
        model(weights).export(format="onnx", imgsz=size, simplify=False)
        model(weights).export(format="openvino", imgsz=size)
        found[str(size)] = [val(exports(bench, size)[1], size, test) for test in tests]
    write_json(record, json.loads(json.dumps(found)))
    return found


def exports(bench: Bench, size: int) -> list[Path]:
    return [bench.peer / f"{size}.onnx", bench.peer / f"{size}_openvino_model"]


def detector(path: Path, size: int) -> Callable[[bytes], Any]:
    network = model(path)
    return lambda data: network(
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), imgsz=size, verbose=False
    )[0]


def best_export(bench: Bench, size: int) -> Path:
    data = min(bench.frames.glob("top/val/*.jpg")).read_bytes()
    detectors = [detector(path, size) for path in exports(bench, size)]
    times = in_turns([lambda detect=detect: detect(data) for detect in detectors], 15)  # type: ignore[misc]
    return exports(bench, size)[int(np.argmin(times))]


def val(path: Path, size: int, data: Path) -> float:
    """Ultralytics' `val`, then pycocotools on what it found. Returns mAP50 in per cent."""
    options = {"plots": False, "save_json": True, "max_det": _MOST_BOXES, "verbose": False}
    results = model(path).val(data=data, imgsz=size, project=data.parent.parent / "val", **options)
    if not (Path(results.save_dir) / "predictions.json").exists():
        return 0
    truth, boxes = COCO(), list[dict[str, Any]]()
    labels = {int(file.stem): file.read_text() for file in data.parent.glob("labels/*.txt")}
    for image, text in labels.items():
        for kind, x, y, width, height in (map(float, line.split()) for line in text.splitlines()):
            bbox = [640 * n for n in (x - width / 2, y - height / 2, width, height)]
            box = {"image_id": image, "category_id": int(kind) + 1, "bbox": bbox, "iscrowd": 0}
            boxes.append(box | {"id": len(boxes) + 1, "area": bbox[2] * bbox[3]})
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in labels],
        "categories": [{"id": number + 1} for number in range(len(CLASSES))],
        "annotations": boxes,
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(f"{results.save_dir}/predictions.json"), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return 100 * float(scoring.stats[1])


def scan_set(folder: Path) -> int:
    from ultralytics.data.dataset import YOLODataset

    (folder / "labels.cache").unlink(missing_ok=True)
    names = {"names": dict(enumerate(CLASSES)), "channels": 3}
    return len(YOLODataset(img_path=str(folder / "images"), data=names, augment=False))


def track(path: Path, video: Path, tracker: str) -> float:
    """Frames a second, once it is warm."""
    options = {"tracker": tracker} if tracker else {}
    frames = model(path).track(video, imgsz=320, stream=True, verbose=False, **options)
    times = [time.perf_counter() for _ in frames][20:]
    return (len(times) - 1) / (times[-1] - times[0])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["val", path, folder]:
            print(val(Path(path), 320, Path(folder, "data.yaml")))
        case ["scan", folder]:
            print(scan_set(Path(folder)))
        case ["track", path, video, tracker, core]:
            os.sched_setaffinity(0, {int(core)})
            print(track(Path(path), Path(video), tracker))
