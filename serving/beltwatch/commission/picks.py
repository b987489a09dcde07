"""Picks the frames most worth labelling, and writes them for LabelMe."""

from collections import Counter
from pathlib import Path

import numpy as np

from beltwatch.commission.footage import Footage, Still
from beltwatch.common.parallel import in_parallel
from beltwatch.inference.detections import Detections
from beltwatch.inference.detector import Detector
from beltwatch.vision.labelme import Shape, write_labelme

PICKS = 36


def pick_frames(found: list[Detections], thresholds: dict[str, float], count: int) -> list[int]:
    """Frames with scores near a threshold, spread over the classes and over time."""
    doubts = np.zeros((len(found), len(thresholds)))
    columns = {label: column for column, label in enumerate(thresholds)}
    for doubt, each in zip(doubts, found, strict=True):
        for label, score in zip(each.labels, each.scores, strict=True):
            ratio = score / max(thresholds[label], 1e-6)
            doubt[columns[label]] = max(doubt[columns[label]], min(ratio, 1 / ratio) ** 2)
    novelty = np.array([0.0 if each.blind else 1.0 for each in found])
    reach = max(1, len(found) / count / 2)
    picked: list[int] = []
    taken: Counter[int] = Counter()
    while len(picked) < count and novelty.any():
        worth = doubts / np.sqrt([1 + taken[column] for column in columns.values()])
        best = int(((worth.max(axis=1) + 0.01) * novelty).argmax())
        picked.append(best)
        taken[int(worth[best].argmax())] += 1
        novelty *= 1 - np.exp(-(((np.arange(len(found)) - best) / reach) ** 2))
    return sorted(picked)


def write_picks(folder: Path, footage: Footage, detector: Detector) -> None:
    thresholds = detector.manifest.thresholds

    def detect(still: Still) -> Detections:
        return detector.detect([still.decode()], min_score=0.02)[0]

    found = list(in_parallel(detect, footage.stills))
    folder.mkdir()
    for index in pick_frames(found, thresholds, PICKS):
        still = footage.stills[index]
        shapes = [
            Shape.box(box["label"], box["xyxy"])
            for box in found[index].to_dicts()
            if box["score"] >= thresholds[box["label"]]
        ]
        (folder / still.name).write_bytes(still.data)
        write_labelme((folder / still.name).with_suffix(".json"), shapes, still.name, footage.size)
