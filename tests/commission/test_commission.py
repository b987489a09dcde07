import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from beltwatch.commission.fit import commission
from beltwatch.commission.picks import pick_frames
from beltwatch.commission.survey import Trial
from beltwatch.common.errors import UserError
from beltwatch.config.schema import Split
from beltwatch.data.ingest import ingest
from beltwatch.data.scan import scan
from beltwatch.data.store import add_frames
from beltwatch.inference.belt import read_belt
from beltwatch.inference.bundle import read_manifest, write_manifest
from beltwatch.inference.cutouts import Cutout
from beltwatch.inference.detections import Detections
from beltwatch.inference.images import write_image
from beltwatch.simulate.cameras import POSES, write_video
from beltwatch.simulate.loads import bare_belt, down_the_middle, fines
from beltwatch.simulate.recording import Traits, write_recording
from beltwatch.simulate.scene import FRAME, Scene
from beltwatch.vision.geometry import polygon_mask, scaling
from support.commands import call, load
from support.monitored import filmed
from support.painted import COAL, RED, SLANTED

INCLINE = POSES[1]


@pytest.fixture
def model(painted):
    return painted / "model"


def holds_the_belt(folder, pose):
    found, true = (
        polygon_mask(np.array(points, float), FRAME)
        for points in (read_belt(folder / "belt.json").points, pose.belt)
    )
    return (found & true).sum() > max(0.95 * true.sum(), 0.75 * (found | true).sum())


def film(folder, pose=INCLINE, frames=30, alter=lambda frame, index: frame):
    clip = Scene(pose).film(frames, 150, np.random.default_rng(5))
    for index, (frame, _) in enumerate(clip):
        write_image(folder / f"{index}.jpg", alter(frame, index))
    return folder


@pytest.mark.parametrize(
    ("pose", "heading"), list(zip(POSES, ["right", "down", "left"], strict=True))
)
def test_video_gives_the_belt_its_direction_and_its_speed(model, tmp_path, pose, heading):
    write_video(tmp_path / "clip.mp4", pose, 50, 60)
    report, _ = commission(model, tmp_path / "clip.mp4", None, tmp_path / "out")
    assert report.accepted and holds_the_belt(tmp_path / "out", pose)
    assert report.travel.heading == heading
    assert report.travel.frames_per_object == pytest.approx(480 / 60, rel=0.2)
    if heading == "right":
        assert report.travel.pixels_per_second == pytest.approx(60 * 640 / 480 * 10, rel=0.05)


@pytest.mark.parametrize(
    "load",
    [down_the_middle(COAL, 0.4), down_the_middle(fines, 0.7), bare_belt],
    ids=["middle", "fines", "empty"],
)
def test_the_whole_belt_is_found_with_no_model_whatever_it_carries(load, tmp_path):
    pictures = filmed(SLANTED, load, 9, 30, stops=[(5.5, 99)])
    write_recording(
        tmp_path / "clip.mp4", pictures, SLANTED, Traits(rollers=True, passer_by=(1, 4))
    )
    output = call(tmp_path, "beltwatch", "commission", "clip.mp4", "--out", "out")
    assert "travels down" in output and holds_the_belt(tmp_path / "out", SLANTED)
    assert not (tmp_path / "out/model.onnx").exists()


def test_where_it_is_unsure_it_asks_for_a_polygon(tmp_path):
    for index, picture in enumerate(filmed(SLANTED, bare_belt, 2.5, 200)):
        write_image(tmp_path / "frames" / f"{index}.jpg", picture)
    survey, _ = commission(None, tmp_path / "frames", None, tmp_path / "out")
    assert not survey.accepted and "--belt" in survey.text


def test_the_trial_refuses_a_model_that_would_miss_its_own_objects(model, tmp_path):
    write_recording(tmp_path / "clip.mp4", filmed(SLANTED, COAL, 3, 50), SLANTED, Traits())
    bar = cv2.rectangle(np.full((200, 300, 3), 35, np.uint8), (120, 90), (180, 110), RED, -1)
    cutout = Cutout.of("iron_bar", bar, np.array([0.4, 0.45, 0.6, 0.55]), scaling(300, 200))
    bundle = shutil.copytree(model, tmp_path / "model")
    trials = []
    for threshold, cutouts in ((0.95, []), (0.5, [cutout]), (0.95, [cutout])):
        thresholds = {"iron_bar": threshold, "wood": threshold}
        write_manifest(
            bundle, replace(read_manifest(model), thresholds=thresholds, cutouts=cutouts)
        )
        survey, _ = commission(bundle, tmp_path / "clip.mp4", None, tmp_path / "out")
        trials.append((survey.accepted, survey.trial))
    assert trials == [
        (True, Trial(3, 3, False)),
        (True, Trial(3, 3, True)),
        (False, Trial(3, 0, True)),
    ]
    assert "Objects would be missed" in survey.text


def test_flicker_and_a_ticking_clock_are_no_belt(model, tmp_path):
    def alter(frame, index):
        frame = cv2.convertScaleAbs(frame, alpha=0.7 + 0.1 * (index * 7 % 5))
        return cv2.putText(frame, f"{index * 7919:06}", (450, 30), 0, 0.9, (255, 255, 255), 2)

    commission(model, film(tmp_path / "frames", alter=alter), None, tmp_path / "out")
    assert holds_the_belt(tmp_path / "out", INCLINE)


@pytest.mark.parametrize(
    ("footage", "reason"),
    [
        ({"pose": replace(INCLINE, gain=0.1, haze=2)}, "Too dark"),
        ({"pose": replace(INCLINE, blur=6)}, "Out of focus"),
        (
            {"pose": replace(INCLINE, belt=((150, 200), (450, 200), (450, 255), (150, 255)))},
            "Belt too small",
        ),
        ({"frames": 5}, "Too few frames:"),
    ],
)
def test_a_bad_camera_is_refused_and_gets_no_bundle(model, tmp_path, footage, reason):
    report, _ = commission(model, film(tmp_path / "frames", **footage), None, tmp_path / "out")
    assert [text[: len(reason)] for text in report.reasons] == [reason]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["refused"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [(0, "No moving belt"), (240, "Too few frames per object"), (600, "Too few frames per object")],
)
def test_a_stopped_or_too_fast_belt_is_refused(model, tmp_path, step, reason):
    write_video(tmp_path / "clip.mp4", INCLINE, 30, step)
    assert reason in call(
        tmp_path, "beltwatch", "commission", model, "clip.mp4", "--out", "o", status=1
    )


def test_the_bundle_needs_no_polygon_and_scores_as_well_as_with_one(trained, simulated, tmp_path):
    call(
        trained,
        "beltwatch",
        "commission",
        "models/champion",
        simulated / "night.mp4",
        "--out",
        tmp_path,
    )
    scores = json.loads(
        call(trained, "beltwatch", "score", tmp_path, simulated / "night", "--json")
    )
    trial = load(tmp_path / "commission.json")["trial"]
    assert trial["with_cutouts"] and trial["ridden"] == 12
    with_polygon = load(trained / "reports/metrics.json")["cafod"]["map50/camera/night"]
    assert scores["map50"] > with_polygon - 0.08


def test_the_next_champion_is_fitted_from_kept_frames_and_no_work_is_lost(
    model, tmp_path, tmp_path_factory
):
    clip = tmp_path_factory.mktemp("video") / "incline.mp4"
    write_video(clip, INCLINE, 40, 60)
    first, _ = commission(model, clip, None, tmp_path)
    edited = next(tmp_path.glob("to-label/*.json"))
    edited.write_text("someone's work")
    successor = shutil.copytree(model, tmp_path_factory.mktemp("next") / "model")
    write_manifest(successor, replace(read_manifest(model), candidate="next"))
    second, _ = commission(successor, tmp_path, None, tmp_path)
    assert read_manifest(tmp_path).candidate == "next"
    assert (second.travel, edited.read_text()) == (first.travel, "someone's work")

    refused, _ = commission(model, film(tmp_path / "few", frames=3), None, tmp_path)
    assert not refused.accepted and read_manifest(tmp_path).candidate == "next"
    with pytest.raises(UserError, match="holds other files"):
        commission(model, tmp_path, None, tmp_path / "few")


def test_picks_come_back_through_add_but_judge_only_once_checked(trained, simulated, tmp_path):
    commission(trained / "models/champion", simulated / "incline.mp4", None, tmp_path / "out")
    picks, cameras = tmp_path / "out/to-label", tmp_path / "cameras"
    assert len(list(picks.glob("*.jpg"))) == 36

    def judging_frames():
        for name, folder in (("old", simulated / "night"), ("new", picks)):
            add_frames(cameras, name, scan(folder), None, Split())
            (cameras / f"{name}.dvc").touch()
        return ingest(cameras, ["old"])["test"].of_cameras(["new"]).frames

    assert sum(len(frame.boxes or ()) for frame in scan(picks).frames) > 10
    assert judging_frames() == []
    checked = min(picks.glob("*.json"))
    checked.write_text(json.dumps(load(checked) | {"version": "5.8.1"}))
    assert [frame.name for frame in judging_frames()] == [f"{checked.stem}.jpg"]


def test_picks_prefer_doubt_and_avoid_neighbours():
    scores = [0.95] * 100
    scores[10:13], scores[70] = [0.5, 0.51, 0.52], 0.4
    found = [Detections(np.zeros((1, 4)), np.array([score]), ["bar"]) for score in scores]
    assert pick_frames(found, {"bar": 0.5}, 2) == [10, 70]
