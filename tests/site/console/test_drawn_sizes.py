"""Which millimetres a camera measures in, after its belt is drawn again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, polygon_in
from beltwatch.inference.ruler import Ruler
from beltwatch.site.events import timestamp
from beltwatch.site.settings import CameraSettings
from beltwatch.site.setups import Setup
from beltwatch.site.storage.overrides import Drawing, Overrides
from beltwatch.vision.geometry import warp_points

FRAME = (640, 480)
STORED = Path(__file__).parents[2] / "released/0.2.0/site"
NARROW = Belt(((0, 120), (500, 120), (500, 380), (0, 380)), FRAME)
SHORT = Belt(((100, 60), (600, 60), (600, 420), (100, 420)), FRAME)
SLANTED = Belt(((260, 200), (380, 200), (520, 470), (120, 470)), FRAME)
OBJECT = np.array([[300.0, 250], [340, 300]])


def start(folder, files, **settings):
    """As `watch` does."""
    given = {"source": "clip.mp4", "model": "model", "belt": "belt.json"} | settings
    overrides = Overrides(folder)
    camera = CameraSettings.model_validate(given, context=files)
    return Setup("belt", camera, folder, overrides), overrides


def draw(setup, overrides, belt, size=None):
    with overrides.saving():
        setup.add_drawing(Drawing(belt, timestamp(), has_moved=bool(size), size=size))


def length(ruler, belt, size=FRAME):
    matrix = ruler.matrix(polygon_in(belt, size), size)
    return np.linalg.norm(np.diff(warp_points(OBJECT * size / FRAME, matrix), axis=0))


@given(st.lists(st.floats(-40, 40), min_size=8, max_size=8), st.sampled_from([1, 3]))
def test_no_outline_and_no_resolution_changes_a_length_in_perspective(slips, scale):
    redrawn = Belt.of(np.array(SLANTED.points) + np.reshape(slips, (4, 2)), FRAME)
    anchored, size = Ruler(1200, 4000, SLANTED), (640 * scale, 480 * scale)
    expected = length(Ruler(1200, 4000), SLANTED)
    assert length(anchored, redrawn, size) == pytest.approx(expected, rel=1e-3)


def test_a_polygon_past_the_belts_horizon_is_refused():
    past = Belt(((200, 20), (440, 20), (520, 470), (120, 470)), FRAME)
    with pytest.raises(UserError, match="horizon"):
        length(Ruler(1200, 4000, SLANTED), past)


@pytest.mark.parametrize("polygon", ["belt.json", None])
def test_lengths_outlast_redraws_and_a_restart(polygon, painted, tmp_path):
    setup, overrides = start(tmp_path, painted, belt=polygon, belt_width_mm=1200)
    before = length(setup.ruler, setup.belt)
    for belt in (NARROW, SHORT):
        draw(setup, overrides, belt)
    setup, _ = start(tmp_path, painted, belt=polygon, belt_width_mm=1200)
    assert setup.belt == SHORT and length(setup.ruler, setup.belt) == pytest.approx(before)
    assert not setup.size_is_doubtful and not setup.overrides.stale_fixtures


def test_a_size_given_after_a_move_holds_until_the_site_files_changes(painted, tmp_path):
    setup, overrides = start(tmp_path, painted, belt_width_mm=1200)
    draw(setup, overrides, NARROW, Ruler(520))  # 2 mm for each pixel
    draw(setup, overrides, SHORT)
    setup, _ = start(tmp_path, painted, belt_width_mm=1200)
    assert length(setup.ruler, setup.belt) == pytest.approx(2 * np.hypot(40, 50))
    assert setup.overrides.stale_fixtures and not setup.size_is_doubtful
    setup, _ = start(tmp_path, painted, belt_width_mm=780)
    assert length(setup.ruler, setup.belt) == pytest.approx(3 * np.hypot(40, 50))
    assert setup.size_is_doubtful


def test_a_belt_drawn_in_the_first_format_measures_as_it_did_but_not_in_silence(tmp_path, caplog):
    shutil.copy(STORED / "site.state/choices.json", tmp_path)
    setup, overrides = start(tmp_path, STORED, belt_width_mm=1200)
    assert setup.belt != setup.overrides.configured_belt and setup.overrides.stale_fixtures
    assert length(setup.ruler, setup.belt) == pytest.approx(length(Ruler(1200), setup.belt))
    assert setup.size_is_doubtful and "millimetres may be wrong" in caplog.text
    draw(setup, overrides, setup.belt, Ruler(1000))
    assert not start(tmp_path, STORED, belt_width_mm=1200)[0].size_is_doubtful
