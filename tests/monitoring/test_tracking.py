"""The odometer on pictures, and the tracker on boxes."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.common.newest import Newest
from beltwatch.data.known_clips import Passage
from beltwatch.evaluation.alarms import AlarmCounts, count_alarms
from beltwatch.monitoring.odometer import Odometer
from beltwatch.monitoring.tracks import Tracker
from beltwatch.simulate.cameras import POSES
from beltwatch.simulate.scene import FRAME
from support.painted import carrying, film, noisy


def positions(frames, pose):
    odometer, found = Odometer(np.array(pose.belt, float), FRAME), []
    for index, frame in enumerate(frames):
        grey = cv2.resize(
            cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (320, 240), interpolation=cv2.INTER_AREA
        )
        odometer.advance(grey, index / 10)
        assert not odometer.is_lost
        found.append(odometer.position)
    return np.abs(found)


@pytest.mark.parametrize("pose", POSES, ids=lambda pose: pose.name)
@pytest.mark.parametrize("step", [4, 70, 200])
def test_the_odometer_follows_the_load_and_rests_with_it(pose, step):
    running = film(13, step, carrying(), pose)
    flickering = [
        cv2.convertScaleAbs(f, alpha=1 + 0.2 * (i % 2)) for i, f in enumerate(noisy(running[-1], 6))
    ]
    found = positions(running + flickering, pose)
    assert found[12] == pytest.approx([12 * step / 480, 0], rel=0.05, abs=0.035)
    assert (found[12:] == found[12]).all()


def confirmed(frames):
    """Each frame is (the belt's position, boxes). Returns how many tracks were confirmed."""
    tracker, ids = Tracker(), set()
    for position, boxes in frames:
        xyxy = np.array(boxes, float).reshape(-1, 4).clip(0, 1)
        xyxy = xyxy[xyxy[:, 2] - xyxy[:, 0] > 0.03]
        seen = tracker.update(
            xyxy, ["bar"] * len(xyxy), np.ones(len(xyxy)), np.array([position, 0])
        )
        ids |= {track.id for track in seen.values() if track.is_confirmed}
    return len(ids)


@given(
    step=st.floats(0.02, 0.33),
    length=st.floats(0.08, 1.5),
    gap=st.floats(0.2, 1),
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
            frames.append((direction * travel, [] if 0 < rest < 25 else seen))
    assert confirmed(frames) == 2


@given(st.floats(0.02, 0.33), st.floats(0.05, 0.5), st.sampled_from([(0, 0), (0, 0.1), (-0.1, 0)]))
def test_what_does_not_travel_with_the_belt_is_never_confirmed(step, size, own_step):
    box = np.array([0.45, 0.1, 0.45 + size, 0.2])
    assert confirmed([(i * step, [box + np.tile(own_step, 2) * (i % 8)]) for i in range(40)]) == 0


@given(st.floats(0.02, 0.25))
def test_a_stuck_object_that_comes_loose_is_confirmed(step):
    places = [0.1 + step * max(0, index - 20) for index in range(70)]
    assert confirmed([(i * step, [[x, 0.4, x + 0.2, 0.6]]) for i, x in enumerate(places)]) == 1


def test_rollers_one_step_apart_are_not_one_travelling_object():
    rollers = [[x, 0.1, x + 0.08, 0.2] for x in (0.1, 0.3, 0.5, 0.7)]
    assert confirmed([(0.2 * index, rollers) for index in range(30)]) == 0


def test_a_slow_reader_gets_only_the_newest():
    queue = Newest()
    for item in range(3):
        queue.put(item)
    assert next(iter(queue)) == 2


def test_alarms_are_matched_to_known_objects_by_time_and_place():
    here, there = [0, 0, 10, 10], [50, 50, 60, 60]
    timed = [Passage(label="a", start=1, end=3), Passage(label="b", start=2, end=2.5)]
    assert count_alarms(
        timed, [(2.2, 22, here), (2.9, 29, here), (8, 80, here)], 10
    ) == AlarmCounts(2, 0, 0, 1, 10)
    boxed = [Passage(label="a", start=1, end=3, boxes={20: box, 21: box}) for box in (here, there)]
    assert count_alarms(boxed, [(2, 20, here), (2.1, 21, here)], 10) == AlarmCounts(2, 1, 1, 0, 10)
