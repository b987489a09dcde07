"""TIDE's error types (Bolya and others, 2020), and the mAP50 that each one costs."""

import numpy as np

from beltwatch.evaluation.matches import UNMATCHED, Matches, precision_curve
from beltwatch.vision.geometry import box_ious

ERRORS = ("cls", "loc", "both", "duplicate", "background", "missed")
_SAME, _NEAR = 0.5, 0.1  # IoU


class Tide:
    def __init__(self, matches: Matches) -> None:
        self.truth, self.found = truth, found = matches.truth, matches.found
        self.correct = matches.partners >= 0
        self.kinds = np.full(len(found.frames), "", "U10")  # each false detection's type
        self.targets = np.full(len(found.frames), UNMATCHED)  # what a cls or loc error aimed at
        for frame in np.unique(found.frames):
            guesses = found.of_frame(frame)
            self._classify(guesses[matches.partners[guesses] == UNMATCHED], truth.of_frame(frame))
        self._best_first = np.argsort(-found.scores, kind="stable")
        self._ranked = self.correct | (self.kinds != "")

        # Put right, only the best of an unfound box's errors would become a hit.
        aimed = self._best_first[self.targets[self._best_first] >= 0]
        best = aimed[np.unique(self.targets[aimed], return_index=True)[1]]
        self._mendable = np.zeros(len(found.frames), bool)
        self._mendable[best[~np.isin(self.targets[best], matches.partners)]] = True
        self.missed = ~np.isin(np.arange(len(truth.frames)), [matches.partners, self.targets])

    def _classify(self, guesses: np.ndarray, boxes: np.ndarray) -> None:
        if not len(boxes):
            self.kinds[guesses] = "background"
            return
        ious = box_ious(self.found.xyxy[guesses], self.truth.xyxy[boxes])
        is_own = self.found.class_ids[guesses, None] == self.truth.class_ids[boxes]
        own, other = ious * is_own, ious * ~is_own
        is_loc = (own.max(axis=1) >= _NEAR) & (own.max(axis=1) < _SAME)
        is_cls = other.max(axis=1) >= _SAME
        self.kinds[guesses] = np.select(
            [is_loc, is_cls, own.max(axis=1) >= _SAME, ious.max(axis=1) <= _NEAR],
            ["loc", "cls", "duplicate", "background"],
            "both",
        )
        self.targets[guesses] = np.select(
            [is_loc, is_cls], [boxes[own.argmax(axis=1)], boxes[other.argmax(axis=1)]], UNMATCHED
        )

    def costs(self, frames: np.ndarray) -> dict[str, float]:
        """For each type, how much mAP50 on these frames would rise without it."""
        actual = self._map50_without("nothing", frames)
        return {
            kind: round(max(0, self._map50_without(kind, frames) - actual), 4) for kind in ERRORS
        }

    def _map50_without(self, kind: str, frames: np.ndarray) -> float:
        mended = (self.kinds == kind) & self._mendable
        counted = (
            np.isin(self.found.frames, frames) & self._ranked & ((self.kinds != kind) | mended)
        )
        class_ids = self.found.class_ids.copy()
        class_ids[mended] = self.truth.class_ids[self.targets[mended]]
        present = np.isin(self.truth.frames, frames)
        wanted = self.truth.class_ids[present & ~(self.missed & (kind == "missed"))]
        order = self._best_first[counted[self._best_first]]
        correct, precisions = (self.correct | mended)[order], []
        for class_id in np.unique(self.truth.class_ids[present]):
            own, boxes = correct[class_ids[order] == class_id], (wanted == class_id).sum()
            # A class with nothing left to find is perfect, unless it has false detections.
            precisions.append(precision_curve(own, boxes).mean() if boxes else not len(own))
        return float(np.mean(precisions))
