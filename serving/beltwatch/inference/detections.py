"""What the detector returns, and how a network's overlapping guesses become it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beltwatch.inference.geometry import box_ious

_MAX_GUESSES = 1000
_SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True)
class Detections:
    """One frame's objects, best first, in the pixels of the frame as the camera gave it."""

    xyxy: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]
    labels: list[str]
    blind: str | None = None  # why the camera saw nothing; then no boxes does not mean clear

    def to_dicts(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "score": round(score, 4), "xyxy": [round(n, 1) for n in xyxy]}
            for label, score, xyxy in zip(
                self.labels, self.scores.tolist(), self.xyxy.tolist(), strict=True
            )
        ]


def merge_guesses(
    xyxy: np.ndarray, scores: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes [N, 4] and scores [N, classes] -> one box, score and class per object, best first."""
    guesses, class_ids = np.nonzero(scores >= thresholds)
    order = np.argsort(-scores[guesses, class_ids], kind="stable")[:_MAX_GUESSES]
    guesses, class_ids = guesses[order], class_ids[order]
    rivals = box_ious(xyxy[guesses], xyxy[guesses]) > _SAME_OBJECT_IOU
    rivals &= class_ids[:, None] == class_ids
    kept = np.ones(len(guesses), bool)
    for index in range(len(guesses)):
        if kept[index]:
            kept[index + 1 :] &= ~rivals[index, index + 1 :]
    guesses, class_ids = guesses[kept], class_ids[kept]
    return xyxy[guesses], scores[guesses, class_ids], class_ids
