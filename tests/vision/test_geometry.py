import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import merge_guesses
from beltwatch.vision.corners import belt_corners
from beltwatch.vision.geometry import polygon_mask, warp_boxes, warp_image, warp_points
from beltwatch.vision.view import View
from support.pictures import picture

SIZE = (640, 480)
BELTS = [  # each with its first edge along the belt
    [(0, 70), (640, 62), (640, 420), (0, 412)],
    [(225, 70), (90, 480), (560, 480), (430, 70)],
    [(600, 440), (70, 400), (130, 130), (590, 90)],
    [(250, 200), (20, 480), (620, 480), (400, 200)],  # wider than it is long
]
seeds = st.integers(0, 2**32 - 1)


def edges_of(corners):
    return {frozenset(map(tuple, np.round(corners[i : i + 2]))) for i in (0, 2)}


@given(st.sampled_from(BELTS), seeds, st.booleans())
def test_corners_ignore_how_the_polygon_was_drawn(belt, seed, backwards):
    rng, corners = np.random.default_rng(seed), np.array(belt, float)
    points = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        points.append(start)
        for share in np.sort(rng.uniform(0.1, 0.9, rng.integers(4))):
            on_edge = start + share * (end - start)
            points.append(on_edge + rng.choice([0, 0.3]) * (corners.mean(axis=0) - on_edge))
    drawn = np.roll(points, rng.integers(len(points)), axis=0)[:: -1 if backwards else 1]
    found = belt_corners(drawn, SIZE)
    assert edges_of(found) == edges_of(corners)
    np.testing.assert_allclose(found, belt_corners(corners, SIZE), atol=0.01)


@given(seeds, st.integers(3, 12))
def test_any_polygon_is_in_view_and_in_front_of_the_camera(seed, count):
    polygon = np.random.default_rng(seed).uniform(-60, np.add(SIZE, 60), (count, 2))
    assume(polygon_mask(polygon, SIZE).mean() > 0.05)
    view = View()
    matrix = view.matrix(polygon, SIZE)
    inside = np.argwhere(polygon_mask(polygon, SIZE))[::7, ::-1] + 0.5
    seen = warp_points(inside, matrix)
    assert ((seen >= 0) & (seen <= view.size)).all(axis=1).all()
    border = np.array([[0, 0, 1], [288, 0, 1], [288, 192, 1], [0, 192, 1]])
    assert len(set(np.sign(border @ np.linalg.inv(matrix)[2]))) == 1


@given(st.sampled_from(BELTS), st.floats(-0.3, 0.3), st.sampled_from([1, -1]), st.integers(0, 1))
def test_measured_travel_picks_the_rails_whichever_sides_are_longest(belt, slant, way, turn):
    corners = np.roll(np.array(belt, float), turn, axis=0)
    x, y = corners[1] - corners[0] + corners[2] - corners[3]
    angle = np.arctan2(y, x) + slant
    found = belt_corners(corners, SIZE, (way * np.cos(angle), way * np.sin(angle)))
    along = found[1] - found[0] + found[2] - found[3]
    assert abs(along @ (x, y)) > 0.97 * np.linalg.norm(along) * np.hypot(x, y)


def test_a_belt_that_leaves_through_two_corners_keeps_its_rails():
    hexagon = np.array([(0, 0), (150, 0), (640, 370), (640, 480), (490, 480), (0, 110)], float)
    seen = warp_points(hexagon, View().matrix(hexagon, SIZE))
    assert seen[1, 1] == pytest.approx(seen[2, 1], abs=0.5)
    assert seen[4, 1] == pytest.approx(seen[5, 1], abs=0.5)


@given(st.sampled_from(BELTS), st.sampled_from(["belt", "frame"]), seeds)
def test_pixels_and_points_move_alike(belt, mode, seed):
    polygon, view = np.array(belt, float), View(mode=mode)
    point = (np.random.default_rng(seed).dirichlet([5] * 4) @ polygon).round()
    frame = np.zeros((480, 640, 3), np.uint8)
    cv2.circle(frame, point.astype(int).tolist(), 4, (255, 255, 255), -1)
    matrix = view.matrix(polygon, SIZE)
    moments = cv2.moments(view.cut(frame, matrix)[..., 0].clip(115) - np.uint8(115))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(centre, warp_points(point + 0.5, matrix), atol=0.4)


def test_a_flip_is_exact():
    image, flip = picture(0), np.array([[-1, 0, 160], [0, 1, 0], [0, 0, 1.0]])
    assert (warp_image(image, flip, (160, 120)) == image[:, ::-1]).all()
    assert warp_boxes(np.array([[10, 20, 30, 50]]), flip).tolist() == [[130, 20, 150, 50]]


def test_a_turned_box_grows_less_than_its_corners():
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), 45, 1), [0, 0, 1]])
    [box] = warp_boxes(np.array([[-50.0, -50, 50, 50]]), turn)
    assert box[2] - box[0] == pytest.approx(106.07, abs=0.01)  # corners would give 141.4


def test_even_light_cancels_gain_and_haze():
    bright = picture(1, (288, 192))[..., [0, 0, 0]].copy()
    dim = cv2.convertScaleAbs(bright, alpha=0.4, beta=60)
    assert np.abs(View().light(bright).astype(int) - View().light(dim)).mean() < 3


def test_a_polygon_follows_a_scaled_stream_but_not_another_shape():
    belt = Belt(((0, 0), (640, 0), (640, 240)), SIZE)
    assert belt.polygon((320, 240)).tolist() == [[0, 0], [320, 0], [320, 120]]
    with pytest.raises(UserError, match="another shape"):
        belt.polygon((640, 360))


@given(seeds)
def test_raising_the_threshold_only_removes_boxes(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 30, (40, 2))
    xyxy, scores = np.c_[corners, corners + rng.uniform(30, 60, (40, 2))], rng.random((40, 3))
    low, high = (merge_guesses(xyxy, scores, np.array(limit)) for limit in (0.1, 0.7))
    assert len(high[0]) < 120
    np.testing.assert_allclose(high[0], low[0][low[1] >= 0.7])
