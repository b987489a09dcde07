"""The rows that call each side's library."""

from functools import partial

import cv2

from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import decode_image
from speed import peer
from speed.bench import FULL_HD, Bench, Row, in_turns, on_one_core

_TARGETS = {640: 5, 320: 2}


def latency(bench: Bench) -> list[Row]:
    on_one_core()
    cv2.setNumThreads(1)
    ours, rows = Detector(bench.model, threads=1), []
    best = {size: peer.best_export(bench, size) for size in _TARGETS}
    peers = [peer.detector(path, size) for size, path in best.items()]
    for name, frame_size in (("640×640", (640, 640)), ("1080p", FULL_HD)):
        jpegs, belt = bench.jpegs(frame_size)
        sides = [partial(ours.detect_file, name="a frame", belt=read_belt(belt)), *peers]
        works = [lambda side=side, jpegs=jpegs: list(map(side, jpegs)) for side in sides]
        own, *others = (1000 * seconds / len(jpegs) for seconds in in_turns(works, 5))  # type: ignore[arg-type]
        for (size, path), other in zip(best.items(), others, strict=True):
            kilobytes = sum(map(len, jpegs)) / len(jpegs) / 1000
            note = f"{kilobytes:.0f} kB; {'OpenVINO' if path.is_dir() else 'ONNX Runtime'}"
            work = f"{name} JPEG to boxes, one core; peer at {size}"
            rows.append(Row(work, own, other, "ms", _TARGETS[size], note))
    return rows


def batches(bench: Bench) -> list[Row]:
    """On the GPU where there is one, which needs onnxruntime-gpu."""
    import torch

    has_gpu = torch.cuda.is_available()
    jpegs, belt = bench.jpegs((640, 640))
    frames = [decode_image(data, "a frame") for data in jpegs[:32]]
    ours = Detector(bench.model, provider="cuda" if has_gpu else "cpu")
    network = peer.model(bench.peer / "320.pt" if has_gpu else peer.best_export(bench, 320))
    theirs = partial(network, imgsz=320, verbose=False, **({"half": True} if has_gpu else {}))
    works = [
        partial(ours.detect, frames, [read_belt(belt)] * len(frames)),
        partial(theirs, frames) if has_gpu else lambda: list(map(theirs, frames)),
    ]
    own, other = (len(frames) / seconds for seconds in in_turns(works, 9))  # type: ignore[arg-type]
    work = f"batches of 32 decoded frames, {'GPU' if has_gpu else 'CPU'}"
    return [Row(work, own, other, "frames/s", 2 if has_gpu else None)]
