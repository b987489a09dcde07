"""A bundle's figures on labelled frames: per camera and class, seen, unseen and pooled."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from beltwatch.common.names import class_key
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.alarms import AlarmCounts
from beltwatch.evaluation.bootstrap import interval, resampled_map50, resampling_units
from beltwatch.evaluation.diagnosis import Diagnosis, Examiner, Mistake
from beltwatch.evaluation.matches import Matches
from beltwatch.evaluation.predictions import latency_ms, predict
from beltwatch.inference.detections import Detections
from beltwatch.inference.detector import Detector


@dataclass(frozen=True)
class Figures:
    """Precision, recall and F1 are at the bundle's thresholds and IoU 0.5."""

    boxes: int
    map50: float
    map50_95: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Group:
    frames: int
    overall: Figures | None  # None where no frame holds an object
    classes: dict[str, Figures]
    false_per_empty_frame: float | None  # None: unmeasured, for want of empty frames
    resamples: list[float] = field(repr=False)
    diagnosis: Diagnosis | None = field(default=None, repr=False)

    @property
    def map50_interval(self) -> tuple[float, float]:
        return interval(self.resamples)


@dataclass(frozen=True)
class Scores:
    cameras: dict[str, Group]
    unseen_cameras: list[str]
    groups: dict[str, Group]  # seen, unseen and pooled, where they have frames
    latency_ms: float | None  # None for another tool's predictions
    mistakes: list[Mistake] = field(default_factory=list, repr=False)
    memory_mb: float | None = None  # what loading and running the bundle adds to a process
    alarms: dict[str, AlarmCounts] = field(default_factory=dict)  # by camera, on its clips
    float_map50: dict[str, float] = field(default_factory=dict)  # by camera, before quantising


def score_bundle(detector: Detector, frames: FrameSet, root: Path) -> Scores:
    manifest = detector.manifest
    found = predict(detector, frames, root)
    latency = latency_ms(detector, frames, root)
    return score(frames, found, manifest.thresholds, manifest.trained_on, latency)


def score(
    frames: FrameSet,
    detections: list[Detections],
    thresholds: dict[str, float],
    trained_on: list[str],
    latency: float | None,
) -> Scores:
    matches = Matches(frames, detections)
    cameras = np.array([frame.camera for frame in frames.frames])
    seen = np.isin(cameras, trained_on)
    selections = {"seen": seen, "unseen": ~seen, "pooled": seen | ~seen}
    thresholds = {class_key(name): threshold for name, threshold in thresholds.items()}
    examiner = Examiner(frames, detections, matches, thresholds)

    def group(selected: np.ndarray) -> Group:
        indices = np.flatnonzero(selected)
        figures = _group(frames, matches, thresholds, indices)
        return replace(figures, diagnosis=examiner.diagnose(indices))

    return Scores(
        cameras={camera: group(cameras == camera) for camera in frames.cameras},
        unseen_cameras=[camera for camera in frames.cameras if camera not in trained_on],
        groups={name: group(selected) for name, selected in selections.items() if selected.any()},
        latency_ms=latency and round(latency, 1),
        mistakes=examiner.worst_mistakes(),
    )


def _figures(boxes: int, hits: int, raised: int, average_precision: np.ndarray) -> Figures:
    precision, recall, f1 = hits / max(raised, 1), hits / boxes, 2 * hits / (boxes + raised)
    values = (average_precision[0].mean(), average_precision.mean(), precision, recall, f1)
    return Figures(int(boxes), *(round(float(value), 4) for value in values))


def _group(
    frames: FrameSet, matches: Matches, thresholds: dict[str, float], selected: np.ndarray
) -> Group:
    rankings = [ranking.within(selected) for ranking in matches.rankings.values()]
    average_precision = matches.average_precision(selected)
    empty = [index for index in selected if not frames.frames[index].boxes]
    counts, on_empty = [], 0  # per class: labelled boxes, hits, detections
    for name, ranking in zip(frames.classes, rankings, strict=True):
        raised = ranking.scores >= thresholds.get(class_key(name), np.inf)
        counts.append((len(ranking.truth_frames), ranking.correct[raised].sum(), raised.sum()))
        on_empty += np.isin(ranking.frames[raised], empty).sum()
    present = [index for index, (boxes, _, _) in enumerate(counts) if boxes]
    boxes, hits, raised = np.sum(counts, axis=0)
    units = resampling_units([frames.frames[index] for index in selected])
    return Group(
        frames=len(selected),
        overall=_figures(boxes, hits, raised, average_precision[:, present]) if present else None,
        classes={frames.classes[i]: _figures(*counts[i], average_precision[:, i]) for i in present},
        false_per_empty_frame=round(float(on_empty) / len(empty), 4) if empty else None,
        resamples=resampled_map50(rankings, selected, units),
    )
