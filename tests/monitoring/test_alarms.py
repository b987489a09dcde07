"""What the detector sees is reported, unless it is proved to be a fixture."""

import numpy as np
import pytest

from beltwatch.monitoring.memory import ViewMemory
from support.monitored import alarms, belt_of, filmed, monitored, painted_on
from support.painted import COAL, LEVEL, noisy

BELT, STEP = belt_of(LEVEL), 40  # the frame's pixels
FIXED = ("iron_bar", (150, 130, 520, 360))


@pytest.fixture(scope="module")
def coal():
    return filmed(LEVEL, COAL, 6, STEP * 480 / 640)


def riding(start, pace=1, label="iron_bar", until=640, size=(50, 40), top=220):
    def boxes(index):
        left = min((index - start) * STEP * pace, until)
        return [(label, (left, top, left + size[0], top + size[1]))] * (0 <= left < 640 - size[0])

    return boxes


def raised(pictures, *scripts, **more):
    def boxes(index):
        return [box for script in scripts for box in script(index)]

    found = alarms(monitored(painted_on(pictures, boxes), BELT, boxes, **more))
    return [(alarm.box["label"], alarm.action, round(alarm.frame.seconds, 1)) for alarm in found]


@pytest.mark.parametrize("script", [riding(20), riding(20, pace=0.6), riding(20, until=40)])
def test_an_object_alarms_once_whether_it_rides_slides_or_jams(coal, script):
    assert raised(coal, script) == [("iron_bar", "stop", 2.2)]


def test_an_object_that_drops_and_sticks_alarms(coal):
    assert raised(coal, lambda index: [FIXED] * (index >= 30)) == [("iron_bar", "stop", 3.2)]


def test_a_fixture_raises_nothing_and_hides_nothing(coal):
    assert raised(coal, lambda _: [FIXED]) == []

    def inside(index):
        return [row for row in riding(20)(index) if 160 <= row[1][0] <= 460]

    assert raised(coal, lambda _: [FIXED], inside) == [("iron_bar", "stop", 2.6)]


def test_a_fixture_that_the_model_boxes_only_now_and_then_raises_nothing(coal):
    pictures = painted_on(coal, lambda _: [FIXED], (230, 230, 230))
    assert not alarms(monitored(pictures, BELT, lambda index: [FIXED] * (index % 25 > 17)))


def test_what_was_stuck_from_the_start_alarms_when_it_comes_loose(coal):
    def boxes(index):
        return riding(28)(max(index, 30))

    assert [alarm[0] for alarm in raised(coal, boxes)] == ["iron_bar"]


def test_on_a_stopped_belt_only_a_remembered_fixture_is_proved(coal):
    def post(_):
        return [("iron_bar", (300, 200, 330, 300))]

    def alarmed_at(pictures, memory):
        found = alarms(monitored(painted_on(pictures, post, (230,) * 3), BELT, post, memory=memory))
        return [alarm.frame.seconds for alarm in found]

    stopped, memory = noisy(coal[0], 40), ViewMemory()
    assert alarmed_at(stopped, ViewMemory()) == [3]
    assert alarmed_at(coal, memory) == alarmed_at(stopped, memory) == []


def test_a_box_that_has_alarmed_and_stays_does_not_hide_what_passes_within_it(coal):
    inside = riding(33, pace=0.5)
    found = raised(noisy(coal[0], 52), lambda _: [FIXED], lambda i: inside(i) * (i >= 42))
    assert len(found) == 2


def test_a_bar_under_a_box_that_only_warns_stops_the_belt(coal):
    for bar in (riding(10), riding(10, size=(110, 80))):
        found = raised(
            coal[:35], riding(10, label="wood", size=(120, 90)), bar, rules={"wood": "warn"}
        )
        assert [alarm[:2] for alarm in found].count(("iron_bar", "stop")) == 1


def test_the_pieces_of_one_object_are_one(coal):
    assert len(raised(coal[:35], riding(10, size=(200, 40)), riding(10, size=(70, 40)))) == 1


@pytest.mark.parametrize("pace", [2.5, 9])
def test_a_dull_object_on_a_belt_whose_travel_cannot_be_measured(coal, pace):
    flat = coal[0].copy()
    flat[80:400] = 70
    script = riding(15, pace, size=(14, 14))
    pictures = painted_on(noisy(flat, 40), script, (78, 78, 78))
    outcomes = monitored(pictures, BELT, script)
    assert not np.any([outcome.observation.travel.is_running for outcome in outcomes[:18]])
    assert alarms(outcomes)
