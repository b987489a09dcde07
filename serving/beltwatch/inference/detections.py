"""What the detector returns, and how a network's overlapping guesses become it."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from beltwatch.vision.draw import draw_boxes

_MAX_GUESSES = 10_000  # an anchor-based head makes some twenty for each object
_SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True)
class Detections:
    """One frame's objects, best first, in the pixels of the frame as the camera gave it."""

    xyxy: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]
    labels: list[str]
    blind: str | None = None  # why the camera saw nothing; then no boxes does not mean clear
    measures: dict[str, np.ndarray] = field(default_factory=dict)  # each [N, 2] or [N]
    dropped: "Detections | None" = None  # what the belt filter took out

    def to_dicts(self) -> list[dict[str, Any]]:
        columns = {"xyxy": self.xyxy} | self.measures
        return [
            {"label": label, "score": round(float(self.scores[index]), 4)}
            | {key: rows[index].astype(float).round(1).tolist() for key, rows in columns.items()}
            for index, label in enumerate(self.labels)
        ]


def draw_detections(frame: np.ndarray, belt: np.ndarray | None, found: Detections) -> np.ndarray:
    captions = [
        f"{name} {score:.2f}" for name, score in zip(found.labels, found.scores, strict=True)
    ]
    return draw_boxes(frame, belt, found.xyxy, captions)


def merge_guesses(
    xyxy: np.ndarray, scores: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes [N, 4] and scores [N, classes] -> one box, score and class per object, best first."""
    guesses, class_ids = np.nonzero(scores >= thresholds)
    xyxy, scores = xyxy[guesses], scores[guesses, class_ids]
    xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).astype(np.float64)
    suppress: Any = cv2.dnn.NMSBoxesBatched  # its stubs want lists, but it takes arrays
    best = suppress(xywh, scores, class_ids, 0, _SAME_OBJECT_IOU, top_k=_MAX_GUESSES)
    kept = np.array(best, np.intp)
    return xyxy[kept], scores[kept], class_ids[kept]
