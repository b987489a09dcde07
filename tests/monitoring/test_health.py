"""A camera that would miss an object never reads as healthy."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.memory import ViewMemory
from beltwatch.monitoring.monitor import check_motion
from beltwatch.simulate.loads import bare_belt, down_the_middle
from beltwatch.simulate.scene import FRAME
from beltwatch.vision.geometry import polygon_mask
from support.monitored import alarms, at_ten_a_second, belt_of, encoded, filmed, monitored, states
from support.painted import COAL, RED, SLANTED, carrying, noisy

BELT = belt_of(SLANTED)
BESIDE = Belt(((5, 60), (5, 300), (130, 300), (190, 60)), FRAME)


@pytest.fixture(scope="module")
def good():
    return filmed(SLANTED, down_the_middle(COAL, 0.6), 9, 40)


def muddy(picture, polygon, grain):
    texture = np.random.default_rng(2).normal(70, grain, (30, 40, 1)).astype("f4")
    mud = cv2.cvtColor(
        cv2.resize(texture, FRAME, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR
    )
    under = cv2.dilate(polygon_mask(np.array(polygon, float), FRAME).view("u1"), np.ones((9, 9)))
    return np.where(under[..., None], mud.astype("u1"), picture)


def turned(picture, size=FRAME):
    turn = cv2.getRotationMatrix2D((100, 100), 6, 1) + np.array([[0, 0, 30], [0, 0, 35]])
    return cv2.resize(cv2.warpAffine(picture, turn, FRAME, borderMode=cv2.BORDER_REFLECT), size)


LEFT_HALF = [(225, 70), (90, 480), (325, 480), (327, 70)]
SPOILERS = {
    "smooth mud": ("covered", lambda p, _: muddy(p, SLANTED.belt, 0)),
    "lumpy mud": ("covered", lambda p, _: muddy(p, SLANTED.belt, 12)),
    "mud on one side": ("covered", lambda p, _: muddy(p, LEFT_HALF, 3)),
    "a lamp that is seldom on": ("dark", lambda p, index: p // 8 if index % 5 else p),
    "out of focus": ("blurred", lambda p, _: cv2.GaussianBlur(p, (0, 0), 5)),
    "turned, and smaller": ("moved", lambda p, _: turned(p, (480, 360))),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_a_fault_is_caught_holds_and_clears(good, name):
    state, spoil = SPOILERS[name]
    rng = np.random.default_rng(0)

    def bad(index):
        picture = spoil(good[index], index)
        return cv2.add(picture, 2 * rng.standard_normal(picture.shape, "f4"), dtype=cv2.CV_8U)

    outcomes = monitored([*good[:25], *map(bad, range(25, 65)), *good[65:]], BELT)
    assert states(outcomes) == ["ok", state, "ok"]
    assert states(outcomes[42:65]) == [state]


def test_mud_on_a_quiet_camera_is_not_taken_for_a_belt_that_stopped_dead(good):
    rng, mud = np.random.default_rng(0), muddy(good[24], SLANTED.belt, 20)
    noise = (0.9 * rng.standard_normal(mud.shape, "f4") for _ in range(45))
    pictures = [*good[:25], *(cv2.add(mud, each, dtype=cv2.CV_8U) for each in noise)]
    assert states(monitored(pictures, BELT)[-8:]) == ["covered"]


def test_mud_that_was_there_before_a_restart_is_caught(good):
    memory = ViewMemory()
    monitored(good[:30], BELT, memory=memory)
    pictures = noisy(muddy(good[0], SLANTED.belt, 2), 30)
    remembered = ViewMemory.from_bytes(memory.to_bytes())
    assert states(monitored(pictures, BELT, memory=remembered)) == ["covered"]


def test_a_load_that_runs_out_is_no_mud(tmp_path):
    def running_out(length, rng):
        canvas = bare_belt(length, rng)[0]
        canvas[:, length // 2 :] = COAL(length - length // 2, rng)[0]
        return canvas, []

    pictures = filmed(SLANTED, running_out, 9, 40, stops=[(7, 99)])
    assert states(monitored(encoded(tmp_path / "a.mp4", pictures, SLANTED), BELT)) == ["ok"]


def test_an_object_that_leaves_a_blank_belt_is_no_mud():
    def blank(length, _):
        return np.full((320, length, 3), 70, np.uint8), []

    pictures = filmed(SLANTED, carrying((0, 150, RED), load=blank), 5, 50)
    assert states(monitored(pictures, BELT)) == ["ok"]


def test_a_frozen_picture_is_caught_under_a_ticking_clock_and_key_frames(good, tmp_path):
    pictures = [*good[:25], *(good[24].copy() for _ in range(50))]
    outcomes = monitored(encoded(tmp_path / "a.mp4", pictures, SLANTED, denoised=False), BELT)
    assert states(outcomes[:25]) == ["ok"] and states(outcomes[47:]) == ["frozen"]


@pytest.mark.parametrize("step", [290, 600])
def test_too_few_frames_for_the_speed(step):
    assert states(monitored(filmed(SLANTED, COAL, 4, step), BELT))[-1] == "unchecked"


def test_frames_that_a_recorder_repeats_are_no_looks(good):
    pictures = [*good[:20], *(good[20 + index // 8 * 8] for index in range(40))]
    first, *later = states(monitored(pictures, BELT))
    assert first == "ok" and later[0] == "unchecked" and "ok" not in later


def test_an_overloaded_machine_is_unhealthy_though_no_travel_can_be_measured(good):
    assert states(monitored(at_ten_a_second(good)[::20], BELT)) == ["unchecked"]


def test_a_gap_is_an_event_and_a_short_one_is_none(good):
    frames = at_ten_a_second(good)
    outcomes = monitored(frames[:20] + frames[23:30] + frames[45:], BELT)
    assert states(outcomes) == ["ok", "unchecked", "ok"]
    [gap] = [outcome.gap for outcome in outcomes if outcome.gap]
    assert (gap.start - 1e9, gap.end - 1e9) == pytest.approx((2.8, 4.5), abs=0.15)


@pytest.mark.parametrize("change", [{"delay": 3}, {"is_damaged": True}])
def test_late_or_damaged_frames_are_unchecked(good, change):
    frames = at_ten_a_second(good[:40])
    frames[20:] = [replace(frame, **change) for frame in frames[20:]]
    assert states(monitored(frames, BELT)) == ["ok", "unchecked"]


def test_a_polygon_beside_a_running_belt(good):
    assert states(monitored(good[:45], BESIDE))[-1] == "misplaced"
    with pytest.raises(UserError, match="nothing travels inside"):
        check_motion(BESIDE, at_ten_a_second(good)[::3], "clip")
    check_motion(BELT, at_ten_a_second(good)[::3], "clip")


@pytest.mark.parametrize(
    ("belt", "size", "state"),
    [
        (BELT, (640, 300), "moved"),
        (Belt(((225, 70), (560, 480), (90, 480), (430, 70)), FRAME), FRAME, "misplaced"),
    ],
)
def test_where_the_polygon_is_no_use_the_camera_says_so_and_still_alarms(good, belt, size, state):
    def boxes(index):
        return [("iron_bar", (300, 25 * index, 340, 25 * index + 30))] * (index < 10)

    outcomes = monitored([cv2.resize(picture, size) for picture in good[:15]], belt, boxes)
    assert states(outcomes) == [state] and len(alarms(outcomes)) == 1


def test_many_detections_that_never_become_alarms(good):
    def boxes(index):
        left = 200 + 70 * (index // 8 % 3)
        return [("iron_bar", (left, 300, left + 30, 330))] * (index > 15 and index % 8 == 0)

    outcomes = monitored(good[:70], BELT, boxes)
    assert states(outcomes) == ["ok", "doubtful"] and not alarms(outcomes)


@pytest.mark.parametrize("data", [b"", bytes(900), ViewMemory(speed=1).to_bytes()[:-30]])
def test_a_damaged_memory_is_refused(data):
    with pytest.raises(ValueError):
        ViewMemory.from_bytes(data)
