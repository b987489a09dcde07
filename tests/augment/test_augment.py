from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.augment.mvda import compose, draw_mvda
from beltwatch.augment.paste import paste
from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.config.schema import Augment, Mvda
from beltwatch.data.frames import Box, FrameSet, StoredFrame
from beltwatch.inference.images import write_image
from beltwatch.vision.geometry import box_ious, polygon_mask, warp_points
from beltwatch.vision.view import View

GEOMETRY_ONLY = Augment(mvda=Mvda(strength=1), paste=0, clutter=0, grey=0, degrade=0, overlay=0)
BELT = np.array([(200, 60), (90, 440), (560, 440), (430, 60)])


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([[x, y, x + width, y + height]])


def test_equation_two_applies_translation_first_and_perspective_last():
    matrix = compose(np.array([0.001, 0]), np.radians([45, 0]), np.pi / 2, np.array([10, 20]))
    # (0, 0) -> T (10, 20) -> R (-20, 10) -> S (-10, 10) -> P divides by 0.99
    np.testing.assert_allclose(warp_points(np.zeros(2), matrix), np.array([-10, 10]) / 0.99)


def test_a_view_change_is_the_same_at_any_resolution():
    small, large = (draw_mvda(Mvda(), (n, n), np.random.default_rng(1)) for n in (320, 1280))
    point = np.array([100.0, -50])
    np.testing.assert_allclose(4 * warp_points(point, small), warp_points(4 * point, large))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """One frame: a green belt on blue, carrying a red disc."""
    root, frame = tmp_path_factory.mktemp("marked"), np.full((480, 640, 3), (255, 0, 0), np.uint8)
    cv2.fillPoly(frame, [BELT], (0, 255, 0))
    cv2.circle(frame, (320, 200), 40, (0, 0, 255), -1)
    write_image(root / "one" / "a.png", frame)
    boxes = (Box("disc", (280, 160, 361, 241)),)
    frames = [StoredFrame("one", "a", "", 0, (640, 480), boxes, "a.png", 0, -1)]
    return FrameSet(["disc"], frames, {"one": (BELT / (640, 480)).tolist()}), root


@given(st.integers(0, 10_000), st.sampled_from(["belt", "frame"]))
def test_boxes_and_belt_are_warped_with_the_picture(marked, seed, mode):
    view, settings = View(mode=mode, even_light=False), replace(GEOMETRY_ONLY, seed=seed)
    step = make_plan(marked[0], settings, view.size, 1)[0, 0]
    sample = Samples(*marked, view, settings).augmented(step)
    blue, green, red = sample.picture.astype(int).transpose(2, 0, 1)
    assert box_ious(sample.xyxy, box_of(red > green + 60)) > 0.7
    painted, claimed = green + red > 2 * blue + 60, polygon_mask(sample.belt, view.size)
    assert (painted & claimed).sum() / (painted | claimed).sum() > 0.92


def test_the_plan_is_seeded_and_differs_by_epoch(stored):
    frames, _ = stored
    short, long = (make_plan(frames, Augment(balance=0), (288, 192), n) for n in (2, 3))
    assert (short == long[:2]).all()
    assert not (short[0]["matrix"] == short[1]["matrix"]).all()
    assert not (short == make_plan(frames, Augment(seed=1, balance=0), (288, 192), 2)).any()
    assert sorted(short[0]["frame"]) == list(range(len(frames.frames)))


def test_a_squeezed_load_keeps_to_either_end_of_the_view(stored):
    settings = Augment(mvda=Mvda(strength=0), quarter_turn=0, squeeze=1)
    matrices = make_plan(stored[0], settings, (200, 100), 2)["matrix"].reshape(-1, 3, 3)
    ends = np.sort([warp_points(np.array([(0, 50), (200, 50)]), m)[:, 0] for m in matrices])
    at_start, at_end = np.isclose(ends, [0, 200], atol=0.01).T
    assert (at_start != at_end).all() and at_start.any() and at_end.any()
    assert ((np.diff(ends) > 109) & (np.diff(ends) < 171)).all()


def test_rare_classes_come_more_often(marked):
    [common] = marked[0].frames
    rare = replace(common, boxes=(Box("rare", (0, 0, 9, 9)),))
    plan = make_plan(FrameSet(["disc", "rare"], [rare] + [common] * 9), Augment(), (64, 64), 100)
    assert (plan["frame"] == 0).mean() == pytest.approx(3 / 12, abs=0.02)


@given(st.integers(0, 10_000))
def test_a_pasted_box_fits_its_object(seed):
    target, donor = np.full((2, 240, 360, 3), 50, np.uint8)
    donor[0:40, 100:190] = 250
    belt, xyxy = np.array([(0, 0), (360, 0), (360, 240), (0, 240)]), np.array([100.0, 0, 190, 40])
    landed = paste(target, np.empty((0, 4)), belt, donor, xyxy, np.random.default_rng(seed))
    assert box_ious(landed[None], box_of(target[..., 0] > 62)) > 0.7
