import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import check_outline, read_belt, write_belt

SIZE = (640, 480)
BELT = np.array([(225, 70), (90, 480), (560, 480), (430, 70)], float)


@given(st.integers(0, 2**32 - 1), st.integers(6, 30), st.booleans())
def test_a_polygon_that_goes_once_around_is_accepted(seed, count, backwards):
    rng = np.random.default_rng(seed)
    angles = (np.arange(count) + rng.random(count)) * 2 * np.pi / count
    points = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(90, 240, (count, 1)) + (320, 240)
    assert check_outline(points[:: -1 if backwards else 1], SIZE) is None


@given(st.integers(0, 2**32 - 1), st.sampled_from([(0, 2, 1, 3), (0, 1, 3, 2), (1, 0, 2, 3)]))
def test_corners_out_of_order_are_refused(seed, order):
    corners = BELT + np.random.default_rng(seed).uniform(-30, 30, (4, 2))
    with pytest.raises(UserError, match="crosses itself"):
        check_outline(corners[list(order)], SIZE)


@pytest.mark.parametrize(
    ("points", "cause"), [(BELT[[0, 2, 1, 3]], "crosses itself"), (BELT / 10, "tiny")]
)
def test_a_file_with_a_bad_polygon_is_named(tmp_path, points, cause):
    write_belt(tmp_path / "belt.json", points, "", SIZE)
    with pytest.raises(UserError, match=rf"belt\.json: .*{cause}.*Draw it again"):
        read_belt(tmp_path / "belt.json")
