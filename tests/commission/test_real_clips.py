"""The real clips. `make cameras` tries much more on them."""

import json

import numpy as np
import pytest

from beltwatch.commission.footage import read_footage
from beltwatch.commission.survey import survey_camera
from beltwatch.vision.geometry import polygon_mask
from beltwatch.vision.video import Frame, VideoFile
from support.monitored import monitored, states
from support.pictures import SHARED_DATA

CLIPS = SHARED_DATA / "video"


@pytest.mark.slow
@pytest.mark.skipif(not CLIPS.exists(), reason="the real clips are not here")
@pytest.mark.parametrize("name", ["mine-stopping", "plant-pellets", "plant-limestone", "bolt"])
def test_a_real_belt_is_found_whole_and_accepted(name):
    survey, belt, _ = survey_camera(read_footage(CLIPS / f"{name}.mp4"), None)
    truth = json.loads((CLIPS / "clips.json").read_text())[name]["belt"]
    found, true = (polygon_mask(np.array(p, float), belt.size) for p in (belt.points, truth))
    assert survey.accepted, survey.reasons
    assert (found & true).sum() > max(0.9 * true.sum(), 0.75 * (found | true).sum())


@pytest.mark.skipif(not CLIPS.exists(), reason="the real clips are not here")
@pytest.mark.parametrize("start", [0, 20])
def test_a_real_bare_belt_is_never_taken_for_mud(start):
    pictures = [frame.picture for frame in VideoFile(CLIPS / "bolt.mp4")] * 3
    frames = [Frame(picture, index / 15) for index, picture in enumerate(pictures[start:])]
    assert states(monitored(frames, None)) == ["ok"]
