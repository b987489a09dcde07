"""Why a score is what it is: curves, confusions, error types and the worst mistakes."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

import numpy as np

from beltwatch.common.names import class_key
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.matches import UNRANKED, Boxes, Matches, precision_curve
from beltwatch.evaluation.tide import Tide
from beltwatch.inference.belt import on_belt
from beltwatch.inference.detections import Detections
from beltwatch.vision.geometry import box_areas, box_ious

_MISTAKES_SHOWN = 8
_SAME_PASSAGE = 3  # frames this close show the same object


@dataclass(frozen=True)
class Diagnosis:
    curves: dict[str, list[float]]  # by class, the precision at each of RECALLS
    errors: dict[str, float]  # by TIDE type, the mAP50 that it costs
    confusion: list[list[int]]  # [labelled][found], in the set's classes and then "nothing"
    off_belt_share: float | None  # of detections, before the belt filter; None without polygons


@dataclass(frozen=True)
class Mistake:
    kind: Literal["miss", "false alarm"]
    frame: int  # in the set that was scored
    label: str
    xyxy: list[float]
    score: float  # for a miss, the best that its class got there
    error: str | None = None  # a false alarm's TIDE type


class Examiner:
    """`thresholds` are by class name, case-folded."""

    def __init__(
        self,
        frames: FrameSet,
        detections: list[Detections],
        matches: Matches,
        thresholds: dict[str, float],
    ) -> None:
        self.frames, self.matches, self.thresholds = frames, matches, thresholds
        self.tide, found = Tide(matches), matches.found
        lowest = self._thresholds_of(frames.classes)
        self.raised = (found.scores >= lowest[found.class_ids]) & (matches.partners != UNRANKED)
        self.is_hit = np.isin(np.arange(len(matches.truth.frames)), matches.partners[self.raised])
        self.places = np.array([self._places(*each) for each in enumerate(detections)])

    def diagnose(self, frames: np.ndarray) -> Diagnosis:
        rankings = {name: all_.within(frames) for name, all_ in self.matches.rankings.items()}
        curves = {
            name: precision_curve(ranking.correct, len(ranking.truth_frames)).round(3).tolist()
            for name, ranking in rankings.items()
            if len(ranking.truth_frames)
        }
        off_belt, raised = self.places[frames].sum(axis=0)
        return Diagnosis(
            curves,
            self.tide.costs(frames) if curves else {},
            self._confusion(frames).tolist(),
            round(float(off_belt / raised), 4) if raised else None,
        )

    def worst_mistakes(self) -> list[Mistake]:
        """The most confident false alarms, and the largest of the objects least noticed."""
        truth, found, classes = self.matches.truth, self.matches.found, self.frames.classes

        def where(boxes: Boxes, i: int) -> tuple[int, str, list[float]]:
            return int(boxes.frames[i]), classes[boxes.class_ids[i]], boxes.xyxy[i].tolist()

        false = np.flatnonzero(self.raised & ~self.tide.correct)
        alarms = [
            Mistake(
                "false alarm", *where(found, i), float(found.scores[i]), str(self.tide.kinds[i])
            )
            for i in false[np.argsort(-found.scores[false], kind="stable")]
        ]
        misses = [
            Mistake("miss", *where(truth, i), self._best_score_at(i))
            for i in np.flatnonzero(~self.is_hit).tolist()
        ]
        misses.sort(key=lambda miss: (round(miss.score, 1), -box_areas(np.array(miss.xyxy))))
        return self._varied(misses) + self._varied(alarms)

    def _thresholds_of(self, labels: list[str]) -> np.ndarray:
        return np.array([self.thresholds.get(class_key(label), np.inf) for label in labels])

    def _places(self, index: int, found: Detections) -> tuple[int, int]:
        """How many of a frame's detections lie off the belt, and how many there are."""
        frame = self.frames.frames[index]
        if frame.camera not in self.frames.belts:
            return 0, 0
        parts = [found, found.dropped] if found.dropped else [found]
        xyxy = np.vstack([p.xyxy[p.scores >= self._thresholds_of(p.labels)] for p in parts])
        return int((~on_belt(xyxy, self.frames.polygon(frame))).sum()), len(xyxy)

    def _confusion(self, frames: np.ndarray) -> np.ndarray:
        truth, found, nothing = self.matches.truth, self.matches.found, len(self.frames.classes)
        raised = self.raised & np.isin(found.frames, frames)
        taken_for = np.where(self.is_hit, truth.class_ids, nothing)
        false = raised & ~self.tide.correct
        confused = np.flatnonzero(false & (self.tide.kinds == "cls"))
        for index in confused[np.argsort(-found.scores[confused], kind="stable")]:
            if taken_for[self.tide.targets[index]] == nothing:
                taken_for[self.tide.targets[index]], false[index] = found.class_ids[index], False
        counts, present = np.zeros((nothing + 1,) * 2, int), np.isin(truth.frames, frames)
        np.add.at(counts, (truth.class_ids[present], taken_for[present]), 1)
        np.add.at(counts[nothing], found.class_ids[false], 1)
        return counts

    def _best_score_at(self, box: int) -> float:
        truth, found = self.matches.truth, self.matches.found
        guesses = found.of_frame(truth.frames[box])
        is_near = box_ious(found.xyxy[guesses], truth.xyxy[box, None])[:, 0] > 0.1
        is_own = found.class_ids[guesses] == truth.class_ids[box]
        return float(found.scores[guesses[is_near & is_own]].max(initial=0))

    def _varied(self, worst_first: list[Mistake]) -> list[Mistake]:
        """Cameras take turns, and an object is shown once."""
        by_camera: dict[str, list[Mistake]] = {}
        for mistake in worst_first:
            chosen = by_camera.setdefault(self.frames.frames[mistake.frame].camera, [])
            if len(chosen) < _MISTAKES_SHOWN and all(
                abs(other.frame - mistake.frame) > _SAME_PASSAGE for other in chosen
            ):
                chosen.append(mistake)
        return list(filter(None, chain(*zip_longest(*by_camera.values()))))[:_MISTAKES_SHOWN]
