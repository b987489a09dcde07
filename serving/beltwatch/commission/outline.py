"""Outlines the belt in a fan: the lanes that are streaked or loaded, where nothing stands."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from beltwatch.commission.fan import Fan
from beltwatch.commission.scene_maps import SceneMaps
from beltwatch.vision.filters import band, blurred, to_grey
from beltwatch.vision.geometry import UNIT_SQUARE

# Slopes of the usual picture, in grey levels a pixel. Compression leaves 0.3 along a smooth belt.
_FAINTEST_STREAK, _FAINTEST_FIXTURE = 0.25, 0.42
_GHOST = 0.15  # of a load's activity stays in the usual picture, and is no fixture
_FIXTURE, _NOTHING = -2, -0.03  # what a lane counts for, beside 1 for a streak or a load
_SHORTEST_LANE, _FEWEST_LANES = 25, 12  # pixels
_BLUR_LANES = 2  # by which an edge's line spreads outwards
_BARE_EDGE = 0.1  # of the belt's width: a featureless strip up to the next fixture is belt too
_FULL = 0.7  # of its lanes
_MOST_SLANT = 0.3
_END_MARGIN = 0.06  # of its length, since a chute's shadow falls on the belt


@dataclass(frozen=True)
class Outline:
    polygon: np.ndarray
    along: np.ndarray  # the line of travel, at the belt's middle


class Lanes:
    """One fan's case for holding the belt."""

    def __init__(self, fan: Fan, maps: SceneMaps) -> None:
        self._fan = fan
        self._across, along = np.gradient(fan.unfold(band(to_grey(maps.steady), 0.8, 3)))
        self._standing = blurred(np.abs(along), 1.5)
        self._activity = fan.unfold(maps.activity)
        self._least_load = maps.least_load
        # The belt need not fill the frame's length, so try stretches of it.
        marks = np.linspace(0, len(fan.distances), 7, dtype=int).tolist()
        stretches = [slice(a, b) for i, a in enumerate(marks) for b in marks[i + 2 :]]
        self.score = -1.0  # the share of the frame that is plainly belt
        for stretch in stretches:
            votes = self._votes(stretch)
            areas = (fan.in_frame * fan.distances)[:, stretch].sum(axis=1) / fan.distances.mean()
            score = _best_run(votes * areas)[2] / np.prod(fan.size)
            if score > self.score:
                self.score, self._stretch, self._lane_votes = score, stretch, votes

    def outline(self, travels: Callable[[np.ndarray], bool]) -> Outline | None:
        """`travels` says whether belt is seen to run within a polygon."""
        first, last, _ = _best_run(self._lane_votes)
        if last - first < _FEWEST_LANES:
            return None
        ends = self._ends(first, last)
        blocked = np.flatnonzero(self._lane_votes == _FIXTURE)
        outer_first = int(blocked[blocked < first].max(initial=-1)) + 1
        outer_last = int(blocked[blocked >= last].min(initial=len(self._lane_votes)))

        def is_belt(start: int, end: int) -> bool:
            if end - start < _BARE_EDGE * (last - first):
                return True
            strip = self._polygon(start, end, ends)
            return len(strip) > 2 and travels(strip)

        start = outer_first if is_belt(outer_first, first) else first
        end = outer_last if is_belt(last, outer_last) else last
        start += _BLUR_LANES * (start > 0)
        end -= _BLUR_LANES * (end < len(self._lane_votes))
        polygon = self._polygon(start, end, ends)
        along = np.diff(self._fan.place(np.full(2, (start + end) / 2), np.arange(2)), axis=0)[0]
        return Outline(polygon, along / np.linalg.norm(along)) if len(polygon) > 2 else None

    def _votes(self, stretch: slice) -> np.ndarray:
        """By what most of each lane shows, so that a caption across the belt changes nothing."""
        seen = self._fan.in_frame[:, stretch]
        counts = seen.sum(axis=1)

        def usual(values: np.ndarray, share: float) -> np.ndarray:
            ordered = np.sort(np.where(seen, values[:, stretch], np.inf), axis=1)
            found = ordered[np.arange(len(ordered)), (share * counts).astype(int)]
            return np.where(counts >= _SHORTEST_LANE, found, 0)

        streak = cv2.dilate(np.abs(usual(self._across, 0.5))[:, None], np.ones((5, 1)))[:, 0]
        standing, activity = usual(self._standing, 0.6), usual(self._activity, 0.25)
        is_streak = streak > np.maximum(_FAINTEST_STREAK, 1.5 * standing)
        is_fixture = standing > np.maximum(_FAINTEST_FIXTURE + _GHOST * activity, streak / 1.2)
        is_loaded = activity > np.maximum(self._least_load, 1.5 * standing)  # and not just shaken
        return np.select([is_loaded, is_fixture, is_streak], [1, _FIXTURE, 1], _NOTHING)

    def _ends(self, first: int, last: int) -> list[np.ndarray]:
        """Two points on each end of the belt that lies within the frame."""
        seen = self._fan.in_frame[first:last]
        has_no_load = self._has_no_load(first, last)
        streak = blurred(np.abs(cv2.blur(self._across[first:last], (15, 1))), 2)
        limit = np.maximum(_FAINTEST_FIXTURE + _GHOST * self._activity[first:last], streak)
        is_fixture = self._standing[first:last] > 1.5 * limit
        # A belt goes on until something ends it, and it is safer to watch too much.
        votes = np.select([has_no_load, is_fixture], [-3, -1], 0.6) * seen
        margin = round(_END_MARGIN * seen.sum(axis=1).max())
        middle = (self._stretch.start + self._stretch.stop) // 2
        halves = np.array_split(np.arange(last - first), 2)  # an end may lie aslant

        def reach(half: np.ndarray, way: int) -> int | None:
            end = int(np.cumsum(votes[half, middle::way].sum(axis=0)).argmax())
            if has_no_load[half, middle::way][:, end : end + 10].sum() < 3 * len(half):
                end += margin
            leaves_frame = seen[half, middle::way][:, end : end + 4].sum() < 2 * len(half)
            return None if leaves_frame else end

        rows = first + np.array([half.mean() for half in halves])
        ends = []
        for way in (-1, 1):
            reaches = [end for half in halves if (end := reach(half, way)) is not None]
            if len(reaches) == 2:
                # Part of a chute may be as smooth as a belt, so the nearer half has its say.
                square = self._fan.place(rows, np.full(2, middle + way * min(reaches)))
                slant = _MOST_SLANT * np.linalg.norm(square[1] - square[0])
                ends.append(
                    self._fan.place(rows, middle + way * np.minimum(reaches, min(reaches) + slant))
                )
        return ends

    def _has_no_load(self, first: int, last: int) -> np.ndarray:
        """Where a belt that is loaded from edge to edge falls quiet: that is plainly its end."""
        activity = self._activity[first:last] * self._fan.in_frame[first:last]
        usual = np.percentile(activity[:, self._stretch], 70, axis=1, keepdims=True)
        is_loaded = usual > self._least_load
        is_quiet = activity < np.minimum(0.4 * usual, 2 * self._least_load)
        return is_quiet & is_loaded & (is_loaded.mean() > _FULL)

    def _polygon(self, first: int, last: int, ends: list[np.ndarray]) -> np.ndarray:
        fan, middle = self._fan, (self._stretch.start + self._stretch.stop) / 2
        sides = [fan.place(np.full(2, row - 0.5), np.array([0, 50])) for row in (first, last)]
        inside = fan.place(np.array((first + last) / 2), np.array(middle))
        polygon = UNIT_SQUARE * fan.size
        for line in sides + ends:
            polygon = _cut(polygon, line, inside)
        return polygon


def _best_run(values: np.ndarray) -> tuple[int, int, float]:
    """The start, end and sum of the stretch with the largest sum."""
    sums = np.r_[0, np.cumsum(values)]
    gains = sums - np.minimum.accumulate(sums)
    end = int(gains.argmax())
    return int(sums[: end + 1].argmin()), end, float(gains[end])


def _cut(polygon: np.ndarray, line: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """What is left of a convex polygon on that point's side of the line through two others."""
    x, y = line[1] - line[0]
    normal = np.array([-y, x]) * np.copysign(1, (inside - line[0]) @ [-y, x])
    depths = (polygon - line[0]) @ normal
    corners = []
    for index, (corner, depth) in enumerate(zip(polygon, depths, strict=True)):
        before, its_depth = polygon[index - 1], depths[index - 1]
        if depth * its_depth < 0:
            corners.append(before + (corner - before) * its_depth / (its_depth - depth))
        if depth >= 0:
            corners.append(corner)
    return np.reshape(corners, (-1, 2))
