"""The sorting template, and measuring in millimetres."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.config.params import editing_params
from beltwatch.inference.ruler import Ruler
from beltwatch.vision.geometry import UNIT_SQUARE, homography, warp_points
from support.commands import call, load, running

SIZE = (2000, 2000)
SLANTED = np.array([[900.0, 200], [1300, 200], [1700, 1800], [500, 1800]])


@given(st.floats(0, 360), st.floats(200, 600), st.floats(0, 1), st.floats(0, 1))
def test_seen_from_above_the_width_gives_the_scale(degrees, pixels, x, y):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    belt = (UNIT_SQUARE - 0.5) * (1200, pixels) @ np.array([[cos, sin], [-sin, cos]]) + 1000
    matrix = Ruler(800).matrix(belt, SIZE)
    start, end = warp_points(np.array([[1000, 1000], [1000 + 90 * x, 1000 + 90 * y]]), matrix)
    assert start == pytest.approx([600 * 800 / pixels, 400], abs=0.1)
    assert np.linalg.norm(end - start) == pytest.approx(90 * np.hypot(x, y) * 800 / pixels, abs=0.1)


def test_a_slanted_camera_needs_the_length_too():
    with pytest.raises(UserError, match="Also give the length"):
        Ruler(800).matrix(SLANTED, SIZE)
    to_frame = homography(UNIT_SQUARE * (800, 3000), SLANTED)
    lump = warp_points(np.array([[100, 2000], [160, 2090]]), to_frame)
    measured = warp_points(lump, Ruler(800, 3000).matrix(SLANTED, SIZE))
    assert np.ptp(measured, axis=0) == pytest.approx([90, 60], abs=0.1)


def test_both_papers_models_pass_through_the_gate_and_the_service(tmp_path):
    call(tmp_path, "beltwatch", "simulate", "frames", "--template", "sorting", "--frames", "16")
    call(tmp_path, "beltwatch", "init", ".", "--template", "sorting")
    call(tmp_path, "beltwatch", "add", "sorter", "frames/sorter")
    small = {"epochs": 1, "view": {"width": 96, "height": 96}}
    with editing_params(tmp_path / "params.yaml") as params:
        params["candidates"]["light-yolo"].update(small)
        params["candidates"]["paper"] = {"detector": "cafod", "preset": "paper", "batch": 8} | small
        params["gate"].update(min_map50=0, max_latency_ms=60_000)
    call(tmp_path, "dvc", "repro", "gate")
    assert set(load(tmp_path / "reports/verdict.json")["verdicts"]) == {"light-yolo", "paper"}

    image, belt = tmp_path / "frames/sorter/clip0000/0.jpg", ["--belt", "frames/sorter/belt.json"]
    predict = ["beltwatch", "predict", "models/light-yolo", image, *belt, "--min-score", "0.0001"]
    call(tmp_path, *predict, "--out", "pixels.json")
    call(tmp_path, *predict, "--out", "mm.json", "--belt-width", "854")  # 2 mm a pixel
    plain, lump = load(tmp_path / "pixels.json")[0], load(tmp_path / "mm.json")[0]
    assert set(plain) == {"image", "label", "score", "xyxy", "centre", "size"}
    (left, top, right, bottom), close = lump["xyxy"], {"abs": 0.3}
    assert lump["size_mm"] == pytest.approx([2 * (right - left), 2 * (bottom - top)], **close)
    assert lump["centre_mm"] == pytest.approx([left + right, top + bottom - 2 * 26], **close)

    manifest = tmp_path / "models/paper/manifest.json"  # one step of training finds nothing yet
    manifest.write_text(json.dumps(load(manifest) | {"thresholds": {"coal": 0, "gangue": 0}}))
    with running(
        tmp_path, "beltwatch", "serve", "models/paper", *belt, "--belt-width", 854
    ) as http:
        found = http.post("/detect", content=image.read_bytes()).json()["detections"][0]
    assert found["size_mm"] == pytest.approx(np.multiply(found["size"], 2), **close)
