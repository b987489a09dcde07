"""How much of a score is luck: mAP50 over resampled clips."""

from collections import defaultdict

import numpy as np

from beltwatch.data.frames import StoredFrame
from beltwatch.evaluation.matches import Ranking, precision_curve

RESAMPLES = 400
_FEWEST_UNITS = 20


def resampling_units(frames: list[StoredFrame]) -> np.ndarray:
    """Each frame's unit: its clip, or with few clips, its stretch of a clip."""
    clips = defaultdict(list)
    for index, frame in enumerate(frames):
        clips[frame.camera, frame.clip].append(index)
    longest = len(frames) if len(clips) >= _FEWEST_UNITS else max(1, len(frames) // _FEWEST_UNITS)
    stretches = [
        members[start : start + longest]
        for members in clips.values()
        for start in range(0, len(members), longest)
    ]
    units = np.empty(len(frames), int)
    for unit, members in enumerate(stretches):
        units[members] = unit
    return units


def resampled_map50(rankings: list[Ranking], frames: np.ndarray, units: np.ndarray) -> list[float]:
    """The same frames always get the same resamples, so two models' lists compare in pairs."""
    rng, count = np.random.default_rng(0), units.max() + 1
    weights = np.zeros(frames.max() + 1)
    scores = []
    for _ in range(RESAMPLES):
        weights[frames] = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        present = [ranking for ranking in rankings if weights[ranking.truth_frames].any()]
        precisions = [weighted_average_precision(ranking, weights) for ranking in present]
        scores.append(round(float(np.mean(precisions)), 4) if precisions else None)
    # A resample without any labelled box says nothing.
    known = [score for score in scores if score is not None]
    return [known[index % len(known)] for index in range(RESAMPLES)] if known else []


def weighted_average_precision(ranking: Ranking, frame_weights: np.ndarray) -> float:
    boxes = frame_weights[ranking.truth_frames].sum()
    return float(precision_curve(ranking.correct, boxes, frame_weights[ranking.frames]).mean())


def interval(resamples: np.ndarray | list[float]) -> tuple[float, float]:
    """The middle 90%."""
    low, high = np.percentile(resamples, [5, 95])
    return float(low), float(high)
