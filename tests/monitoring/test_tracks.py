"""The tracker, on boxes alone."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.monitoring.fixtures import Patch
from beltwatch.monitoring.tracks import Sighting, Tracker

NO_PATCH = Patch(slice(0), slice(0), np.empty((0, 0)))


def follow(frames, looks_fixed=False):
    """Each frame is (the belt's measured step, boxes). Returns the tracks seen twice or more."""
    tracker, tracks = Tracker(), set()
    for index, (step, boxes) in enumerate(frames):
        xyxy = np.array(boxes, float).reshape(-1, 4).clip(0, 1)
        xyxy = xyxy[xyxy[:, 2] - xyxy[:, 0] > 0.03]
        sightings = [Sighting(box, "bar", 1, {}, NO_PATCH, looks_fixed) for box in xyxy]
        is_at_rest = not step
        tracker.update(sightings, np.array([10 * step, 0.0]), index / 10, lambda _, s=is_at_rest: s)
        for track in tracker.tracks:
            track.is_confirmed |= track.sightings >= 2
        tracks |= {track for track in tracker.tracks if track.is_confirmed}
    return tracks


@given(
    step=st.floats(0.02, 0.33),
    length=st.floats(0.08, 1.5),
    gap=st.floats(0.25, 1),
    direction=st.sampled_from([-1, 1]),
    stop_at=st.integers(0, 30),
    seed=st.integers(0, 99),
)
def test_two_objects_in_one_lane_are_two_whatever_the_speed(
    step, length, gap, direction, stop_at, seed
):
    rng, frames = np.random.default_rng(seed), []
    for index, travel in enumerate(np.arange(0, 2 * length + gap + 1.5, step)):
        boxes = np.array([[-length, 0.4, 0, 0.6], [-2 * length - gap, 0.4, -length - gap, 0.6]])
        boxes[:, ::2] += travel
        if direction < 0:
            boxes[:, ::2] = 1 - boxes[:, 2::-2]
        for rest in range(40 if index == stop_at else 1):  # a stopped belt, and a wavering model
            seen = boxes + rng.uniform(-0.008, 0.008, (2, 4))
            frames.append((0 if rest else direction * step, [] if 1 < rest < 25 else seen))
    assert len(follow(frames)) == 2


@given(step=st.floats(0.02, 0.3), pace=st.floats(0.2, 1.2), measured=st.sampled_from([0, 0.6, 1]))
def test_an_object_is_one_however_it_slides_and_whatever_was_measured(step, pace, measured):
    places = np.arange(-0.1, 1.1, step * pace)
    [track] = follow([(step * measured, [[x, 0.4, x + 0.1, 0.5]]) for x in places])
    assert track.has_moved


@given(step=st.floats(0.02, 0.25), jams_at=st.floats(0.3, 0.7))
def test_an_object_that_jams_and_comes_loose_is_one(step, jams_at):
    coming = np.arange(-0.1, jams_at, step)
    places = [*coming, *[coming[-1]] * 30, *np.arange(coming[-1], 1.1, step)]
    assert len(follow([(step, [[x, 0.4, x + 0.2, 0.6]]) for x in places])) == 1


def test_rollers_one_step_apart_are_not_one_travelling_object():
    rollers = [[x, 0.1, x + 0.08, 0.2] for x in (0.1, 0.3, 0.5, 0.7)]
    tracks = follow([(0.2, rollers)] * 30, looks_fixed=True)
    assert [(track.has_moved, track.is_standing) for track in tracks] == [(False, True)] * 4


def test_an_object_behind_one_that_the_model_lost_is_its_own():
    def box(frame, start):
        return [0.05 * (frame - start), 0.4, 0.05 * (frame - start) + 0.1, 0.5]

    first = [(0.05, [box(frame, 0)] if frame < 3 else []) for frame in range(7)]
    assert len(follow(first + [(0.05, [box(frame, 7)]) for frame in range(7, 20)])) == 2
