import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.inference.length import length_of
from beltwatch.simulate.loads import coal_with_objects
from beltwatch.simulate.things import lump
from beltwatch.vision.geometry import enclose, scaling

MM = 3  # a pixel
COAL = coal_with_objects(480, np.random.default_rng(0), 0)[0]
centres = st.tuples(st.integers(150, 330), st.integers(130, 190))


def measured(picture, outline):
    return length_of(picture, MM * enclose(outline), scaling(1 / MM, 1 / MM))


@given(centres, st.floats(0, 180), st.sampled_from([12, 30, 100]))
def test_a_bar_or_a_plank_has_its_length_at_any_angle(centre, angle, width):
    outline = cv2.boxPoints((centre, (500 / MM, width / MM), angle))
    picture = cv2.fillPoly(COAL.copy(), [outline.round().astype(np.int32)], (150, 155, 165))
    assert measured(picture, outline) == pytest.approx(500, rel=0.1)


@given(centres, st.integers(0, 999))
def test_a_lump_is_not_read_as_its_boxs_diagonal(centre, seed):
    picture = COAL.copy()
    outline = lump(picture, np.array(centre), 55, np.random.default_rng(seed))
    widest = MM * np.linalg.norm(outline[:, None] - outline, axis=2).max()
    assert measured(picture, outline) == pytest.approx(widest, rel=0.2)
