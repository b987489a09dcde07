"""Follows objects by the belt's travel. Boxes are on the belt in view, which spans 0..1."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from beltwatch.vision.geometry import box_areas, box_ious, box_overlaps

_EDGE = 0.025  # a side this near the view's edge is where the view ends, not the object
_LEAST_TRAVEL = 0.05
_SIGHTINGS, _SIGHTINGS_WHEN_FAST, _FAST = 3, 2, 0.25  # fast: an object is in under four frames
_FORGOTTEN_AFTER = 12  # frames, unless it has been confirmed


@dataclass(eq=False)
class Track:
    box: np.ndarray
    position: np.ndarray  # the odometer's, when it was last seen
    id: str = field(default_factory=lambda: str(uuid4()))
    votes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    sightings: int = 1
    unseen_for: int = 0
    moved: np.ndarray = field(default_factory=lambda: np.zeros(2))
    carried: np.ndarray = field(default_factory=lambda: np.zeros(2))  # the belt's travel meanwhile
    is_fixed: bool = False
    is_confirmed: bool = False

    @property
    def label(self) -> str:
        return max(self.votes, key=lambda label: self.votes[label])

    @property
    def is_entering(self) -> bool:
        """Part of it has yet to come into view, and none of it has left."""
        axis = int(np.abs(self.carried).argmax())
        low, high = _is_cut(self.box)[[axis, axis + 2]]
        return bool(low and not high if self.carried[axis] > 0 else high and not low)

    def expected(self, position: np.ndarray) -> np.ndarray:
        return self.box + np.tile(position - self.position, 2)

    def mismatch(self, box: np.ndarray, position: np.ndarray) -> float:
        """How far `box` is from being this object; infinite if it cannot be."""
        step, size = _step(self.box, box), (box[2:] - box[:2]).min()
        shifts = [] if self.is_fixed else [position - self.position]
        errors = [np.inf]
        for shift in shifts if self.is_confirmed else [*shifts, np.zeros(2)]:
            slack = 0.03 + 0.3 * np.linalg.norm(shift)
            reach = self.box + np.tile(shift, 2) + slack * np.array([-1, -1, 1, 1])
            error = float(np.linalg.norm(np.nan_to_num(step - shift)))
            if error <= slack + 0.4 * size and box_overlaps(reach[None], box[None]).any():
                errors.append(error)
        return min(errors)

    def follow(self, box: np.ndarray, position: np.ndarray) -> None:
        step, shift = _step(self.box, box), position - self.position
        if not np.isnan(step[np.abs(shift).argmax()]):
            self.moved, self.carried = self.moved + np.nan_to_num(step), self.carried + shift
            self.sightings += bool(shift.any())
        frames, self.box, self.position, self.unseen_for = self.unseen_for, box, position, 0
        if self.is_fixed and np.linalg.norm(self.moved) > 2 * _LEAST_TRAVEL:  # it has come loose
            self._start_again(is_fixed=False)
        travel = np.linalg.norm(self.carried)
        if self.is_confirmed or self.is_fixed or travel < _LEAST_TRAVEL:
            return
        needed = _SIGHTINGS_WHEN_FAST if np.linalg.norm(shift) > _FAST * frames else _SIGHTINGS
        if np.linalg.norm(self.moved - self.carried) <= 0.35 * travel:
            self.is_confirmed = self.sightings >= needed
        elif travel > 3 * _LEAST_TRAVEL and np.linalg.norm(self.moved) < 0.2 * travel:
            self._start_again(is_fixed=True)
        elif self.sightings >= needed:  # it may yet settle, as after a bounce
            self._start_again(is_fixed=False)

    def _start_again(self, is_fixed: bool) -> None:
        self.moved, self.carried = np.zeros(2), np.zeros(2)
        self.sightings, self.is_fixed = 1, is_fixed


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(
        self, boxes: np.ndarray, labels: list[str], scores: np.ndarray, position: np.ndarray
    ) -> dict[int, Track]:
        """Takes a frame's detections, best first. Returns the track of each distinct object."""
        for track in self.tracks:
            track.unseen_for += 1
        self.tracks = [track for track in self.tracks if _may_return(track, position)]
        distinct = [
            i for i in range(len(boxes)) if not _repeats(boxes[i], labels[i], boxes[:i], labels[:i])
        ]
        costs = [
            (track.mismatch(boxes[i], position) + 0.05 * (labels[i] != track.label), i, track)
            for i in distinct
            for track in self.tracks
        ]
        seen: dict[int, Track] = {}
        for cost, index, track in sorted(costs, key=lambda entry: entry[0]):
            if cost < np.inf and index not in seen and track.unseen_for:
                track.follow(boxes[index], position)
                seen[index] = track
        confirmed = [track for track in self.tracks if track.is_confirmed]
        places = np.array([track.expected(position) for track in confirmed]).reshape(-1, 4)
        for index in distinct:
            is_part = _repeats(boxes[index], labels[index], places, [t.label for t in confirmed])
            if index not in seen and not is_part:
                seen[index] = Track(boxes[index], position)
                self.tracks.append(seen[index])
        for index, track in seen.items():
            track.votes[labels[index]] += float(scores[index]) * float(box_areas(boxes[index]))
        return seen


def _is_cut(box: np.ndarray) -> np.ndarray:
    return np.r_[box[:2] < _EDGE, box[2:] > 1 - _EDGE]


def _step(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How a box has moved, by the sides that both show. NaN on an axis where they share none."""
    shown = ~(_is_cut(before) | _is_cut(after)).reshape(2, 2)
    total, count = ((after - before).reshape(2, 2) * shown).sum(axis=0), shown.sum(axis=0)
    return total / np.where(count, count, np.nan)


def _repeats(box: np.ndarray, label: str, others: np.ndarray, other_labels: list[str]) -> bool:
    """Whether it is one of the others under another name, or a piece of one."""
    smaller = np.minimum(box_areas(box), box_areas(others))
    is_piece = box_overlaps(box[None], others)[0] > 0.7 * smaller
    is_alike = np.array([label == other for other in other_labels], bool)
    return bool(((is_piece & is_alike) | (box_ious(box[None], others)[0] > 0.6)).any())


def _may_return(track: Track, position: np.ndarray) -> bool:
    """A confirmed object is kept by distance, not time: a belt may stand for hours."""
    if not track.is_confirmed:
        return track.unseen_for <= _FORGOTTEN_AFTER
    expected = track.expected(position)
    return bool((expected[:2] < 1.2).all() and (expected[2:] > -0.2).all())
