"""Joins sightings into objects. Boxes are on the belt in view, which spans 0..1.

The belt's travel only suggests where to look next. An object may also slide, jam or come loose,
and may be seen on a belt whose travel cannot be measured.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np

from beltwatch.monitoring.fixtures import Patch
from beltwatch.monitoring.steps import (
    SLACK,
    Guess,
    growth_between,
    is_cut,
    least_errors,
    step_between,
)
from beltwatch.vision.geometry import box_ious, warp_boxes

_LEAST_MOVE = 0.04
SAME_BOX = 0.6  # IoU: one thing, which the model has given two names
_LONGEST_LEAP = 0.45  # between two looks, where nothing says how fast things go
_FASTEST = 4.0  # lengths of the view a second
_PATIENCE_SECONDS, _PATIENCE_LOOKS = 1.0, 3  # for which any unseen track is kept
_STANDING_LENGTH = 0.15  # of belt that has passed under it
_LESS_LIKELY, _UNLIKE = 0.02, 0.05  # added to the cost of a match


@dataclass(frozen=True)
class Sighting:
    box: np.ndarray
    label: str
    score: float
    row: dict[str, Any]  # as the detector gave it
    patch: Patch
    looks_fixed: bool  # that place has looked like this all along


@dataclass(eq=False)
class Track:
    last: Sighting
    box: np.ndarray
    began: float
    seen: float  # when last
    velocity: np.ndarray
    id: str = field(default_factory=lambda: str(uuid4()))
    sightings: int = 1
    counts: Counter[str] = field(default_factory=Counter)  # of sightings, by class
    votes: dict[str, float] = field(default_factory=dict)
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)  # the latest, by class
    best_score: float = 0
    fixed_looks: int = 0  # sightings in which it looked like a fixture
    is_confirmed: bool = False
    has_moved: bool = False
    last_moved: float = 0  # when
    misses: int = 0
    rides_belt: bool = False  # the belt was seen to run when this was last seen
    coasted: float = 0  # seconds for which it can have travelled since
    drift: np.ndarray = field(default_factory=lambda: np.zeros(2))  # since it last moved
    belt_passed: float = 0  # from when it last moved until it was last seen
    belt_passed_unseen: float = 0

    @property
    def label(self) -> str:
        return max(self.votes, key=lambda label: self.votes[label])

    @property
    def is_standing(self) -> bool:
        """It stays where it is while the belt runs."""
        return self.belt_passed > _STANDING_LENGTH + (self.box[2:] - self.box[:2]).min() / 2

    @property
    def is_entering(self) -> bool:
        """Part of it has yet to come into view, and none of it has left."""
        axis = int(np.abs(self.velocity).argmax())
        low, high = is_cut(self.box)[[axis, axis + 2]]
        return bool(low and not high if self.velocity[axis] > 0 else high and not low)

    @property
    def expected(self) -> np.ndarray:
        return self.box + np.tile(self.velocity * self.coasted, 2)

    def costs(
        self, sightings: list[Sighting], belt_velocity: np.ndarray, seconds: float
    ) -> np.ndarray:
        """How unlike this object each sighting is; infinite if it cannot be this one."""
        boxes = np.array([sighting.box for sighting in sightings])
        looks_fixed = np.array([sighting.looks_fixed for sighting in sightings])
        elapsed = seconds - self.seen
        errors = least_errors(self.box, boxes, self._guesses(belt_velocity, elapsed, looks_fixed))
        if self.sightings == 1 and not belt_velocity.any():  # it may have gone any way
            leaps = np.linalg.norm(np.nan_to_num(step_between(self.box, boxes)), axis=1)
            is_possible = leaps < min(_LONGEST_LEAP, _FASTEST * elapsed)
            errors = np.minimum(errors, np.where(is_possible, SLACK + leaps, np.inf))
        growth = growth_between(self.box, boxes)
        if self.is_standing:  # another object passes within it, or around it
            errors[growth > np.log(2)] = np.inf
        is_other_class = np.array([sighting.label not in self.counts for sighting in sightings])
        return errors + _UNLIKE * (growth + is_other_class)

    def _guesses(
        self, belt_velocity: np.ndarray, elapsed: float, looks_fixed: np.ndarray
    ) -> list[Guess]:
        to_stay, to_go = _LESS_LIKELY * ~looks_fixed, _LESS_LIKELY * looks_fixed
        own = self.velocity * self.coasted
        guesses = [Guess(own, 0.4, to_go if np.linalg.norm(own) > SLACK else 0)]
        if self.belt_passed_unseen and not self.is_standing:
            way = belt_velocity / (np.linalg.norm(belt_velocity) + 1e-9)
            guesses.append(Guess(way * self.belt_passed_unseen, 0.4, to_go))
        if self.is_confirmed and self.misses > 2:  # by now another object may be where it was
            return guesses
        guesses.append(Guess(np.zeros(2), 0, to_stay))
        guesses.append(Guess(own / 2, 0.5, to_go + _LESS_LIKELY))  # it slows, or jams
        if self.has_moved or not self.is_standing:  # it rides the belt, or comes loose again
            doubt = 1 if self.sightings == 1 else 0.5
            penalty = to_go + _LESS_LIKELY * self.is_standing
            guesses.append(Guess(belt_velocity * elapsed, doubt, penalty))
        return guesses

    def follow(self, sighting: Sighting, belt_velocity: np.ndarray, seconds: float) -> None:
        step = step_between(self.box, sighting.box)
        is_shown = ~np.isnan(step)
        weight = max(0.4, 1 / self.sightings)
        # Where its ends are out of view, it is taken to ride the belt.
        measured = np.where(is_shown, step / max(seconds - self.seen, 1e-3), belt_velocity)
        self.velocity = self.velocity + weight * (measured - self.velocity)
        self.drift = self.drift + np.nan_to_num(step)
        self.belt_passed += self.belt_passed_unseen
        extent = sighting.box[2:] - sighting.box[:2]
        if (np.abs(self.drift) > _LEAST_MOVE + 0.25 * np.minimum(extent, 0.4)).any():
            self.has_moved, self.last_moved = True, seconds
            self.drift, self.belt_passed = np.zeros(2), 0
        elif self.has_moved and not is_shown[np.abs(self.velocity).argmax()]:
            self.belt_passed = 0  # it is longer than the view
        self.last, self.box, self.seen = sighting, sighting.box, seconds
        self.sightings += 1
        self.misses = 0
        self.coasted = self.belt_passed_unseen = 0

    def note(self, sighting: Sighting) -> None:
        label = sighting.label
        self.counts[label] += 1
        self.votes[label] = self.votes.get(label, 0) + sighting.score
        self.rows[label] = sighting.row
        self.best_score = max(self.best_score, sighting.score)


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._seconds = 0.0
        self._running_velocity = np.zeros(2)  # a belt starts before its travel can be measured

    def update(
        self,
        sightings: list[Sighting],
        belt_velocity: np.ndarray,
        seconds: float,
        is_still_there: Callable[[Patch], bool],
    ) -> list[Track]:
        """Takes a frame's sightings, best first. Returns the tracks that have ended."""
        elapsed, self._seconds = seconds - self._seconds, seconds
        is_running = bool(belt_velocity.any())
        if is_running:
            self._running_velocity = belt_velocity
        for track in self.tracks:
            track.misses += 1
            track.belt_passed_unseen += float(np.linalg.norm(belt_velocity)) * elapsed
            if is_running or not track.rides_belt:
                track.coasted += elapsed
            if track.misses > 2 and track.is_confirmed and is_still_there(track.last.patch):
                track.coasted = 0
        ended = [track for track in self.tracks if _has_ended(track, seconds, is_still_there)]
        self.tracks = [track for track in self.tracks if track not in ended]

        groups = _by_box(sightings)
        firsts = [group[0] for group in groups]
        costs = [
            (cost, index, track)
            for track in (self.tracks if firsts else [])
            for index, cost in enumerate(
                track.costs(firsts, self._running_velocity, seconds).tolist()
            )
            if cost < np.inf
        ]
        owners: dict[int, Track] = {}
        for _, index, track in sorted(costs, key=lambda entry: entry[0]):
            if index not in owners and track.misses:
                track.follow(firsts[index], belt_velocity, seconds)
                owners[index] = track
        for index, group in enumerate(groups):
            if index not in owners:
                first = group[0]
                owners[index] = Track(first, first.box, seconds, seconds, belt_velocity)
                owners[index].last_moved = seconds
                self.tracks.append(owners[index])
            owners[index].rides_belt = is_running
            owners[index].fixed_looks += group[0].looks_fixed
            for sighting in group:
                owners[index].note(sighting)
        return ended

    def move_to(self, matrix: np.ndarray) -> None:
        """Carries the tracks into another rectification of the same belt."""
        if not np.allclose(matrix / matrix[2, 2], np.eye(3), atol=0.05):
            self._running_velocity = np.zeros(2)
        for track in self.tracks:
            ahead = warp_boxes((track.box + np.tile(track.velocity / 100, 2))[None], matrix)[0]
            track.box = warp_boxes(track.box[None], matrix)[0]
            track.velocity = 100 * (ahead - track.box).reshape(2, 2).mean(axis=0)
            track.drift = np.zeros(2)


def _by_box(sightings: list[Sighting]) -> list[list[Sighting]]:
    groups: list[list[Sighting]] = []
    boxes = np.array([sighting.box for sighting in sightings]).reshape(-1, 4)
    alike = box_ious(boxes, boxes) > SAME_BOX
    firsts: list[int] = []
    for index, sighting in enumerate(sightings):
        matches = np.flatnonzero(alike[index, firsts])
        if len(matches):
            groups[matches[0]].append(sighting)
        else:
            groups.append([sighting])
            firsts.append(index)
    return groups


def _has_ended(track: Track, seconds: float, is_still_there: Callable[[Patch], bool]) -> bool:
    """A confirmed object is kept by distance, not time: a belt may stand for hours."""
    expected = track.expected
    if track.misses > 1 and ((expected[:2] > 1.2).any() or (expected[2:] < -0.2).any()):
        return True
    if seconds - track.seen <= _PATIENCE_SECONDS or track.misses <= _PATIENCE_LOOKS:
        return False
    if not track.is_confirmed:
        return True
    is_under_way = track.seen - track.last_moved < _PATIENCE_SECONDS and track.has_moved
    return not (is_under_way and track.belt_passed_unseen < 2) and not is_still_there(
        track.last.patch
    )
