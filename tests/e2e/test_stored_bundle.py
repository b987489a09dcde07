"""A bundle as 0.2.0's `beltwatch commission` left it, of a network that finds red and green.

To keep it small it lacks the pictures made for people, and its frames are compressed further.
objects.json is what 0.2.0's `beltwatch predict` found in objects.jpg.
"""

import shutil
from pathlib import Path

import pytest

from beltwatch.inference.detector import Detector
from support.commands import call, load

STORED = Path(__file__).parents[1] / "released/0.2.0/commissioned"


def test_it_finds_what_it_found_with_its_own_belt_and_background(tmp_path):
    bundle = STORED / "bundle"
    detector = Detector(bundle)
    assert detector.belt and detector.background.shape[2] == 3
    call(tmp_path, "beltwatch", "predict", bundle, STORED / "objects.jpg", "--out", "found.json")
    for now, then in zip(load(tmp_path / "found.json"), load(STORED / "objects.json"), strict=True):
        assert now["label"] == then["label"]
        assert now["xyxy"] == pytest.approx(then["xyxy"], abs=1)


def test_the_next_model_is_fitted_from_its_frames_belt_and_travel(tmp_path):
    bundle = shutil.copytree(STORED / "bundle", tmp_path / "old")
    call(tmp_path, "beltwatch", "commission", bundle, bundle, "--out", "new")
    new = tmp_path / "new"
    assert load(new / "commission.json")["travel"] == load(bundle / "commission.json")["travel"]
    assert load(new / "belt.json")["shapes"] == load(bundle / "belt.json")["shapes"]
