import numpy as np
import pytest

from beltwatch.inference.belt import Belt
from beltwatch.simulate.cameras import POSES
from beltwatch.simulate.loads import bare_belt, down_the_middle, fines
from beltwatch.simulate.scene import FRAME
from support.monitored import belt_of, encoded, filmed, monitored, states
from support.painted import COAL, SLANTED


@pytest.mark.parametrize(
    ("pose", "load", "step"),
    [
        (POSES[0], COAL, 3),
        (POSES[1], down_the_middle(COAL), 170),
        (POSES[2], COAL, 70),
        (SLANTED, down_the_middle(fines, 0.7), 25),
        (POSES[0], bare_belt, 50),
    ],
    ids=["creeping", "fast", "night", "fines", "empty"],
)
def test_travel_is_followed_and_a_stopped_belt_is_healthy(pose, load, step, tmp_path):
    pictures = filmed(pose, load, 8.5, step, stops=[(4, 99)])
    pictures = encoded(tmp_path / "clip.mp4", pictures, pose, rollers=True, passer_by=(5, 7))
    outcomes = monitored(pictures, belt_of(pose))
    speeds = [np.linalg.norm(outcome.observation.travel.velocity) for outcome in outcomes]
    assert speeds[25:32] == pytest.approx([10 * step / 480] * 7, rel=0.2)
    assert not any(speeds[-10:])
    assert states(outcomes) == ["ok"]


def test_measured_travel_and_not_the_longest_sides_says_where_the_rails_are():
    short = Belt(((180, 200), (125, 380), (520, 380), (475, 200)), FRAME)
    outcomes = monitored(filmed(SLANTED, COAL, 3, 20), short)
    first, last = outcomes[5].observation, outcomes[-1].observation
    assert np.abs(first.travel.velocity).argmax() == 1
    assert np.abs(last.travel.velocity).argmax() == 0
    assert last.view.belt.direction == pytest.approx((0, 1), abs=0.1)
