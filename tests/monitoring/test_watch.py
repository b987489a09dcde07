"""`beltwatch watch` on video files."""

import json
import sqlite3

import cv2
import numpy as np
import pytest

from beltwatch.inference.images import read_image
from beltwatch.simulate.loads import bare_belt
from support.commands import call
from support.painted import (
    COAL,
    GREEN,
    LEVEL,
    RED,
    SLANTED,
    carrying,
    film,
    noisy,
    write_bundle,
    write_video,
)
from support.rig import to_h264


def watch(folder, model, camera="", site="", source="clip.mp4", status=0):
    own = f"{{source: {source}, belt: belt.json, {camera}}}"
    (folder / "site.yaml").write_text(f"model: {model}\ncameras:\n  transfer-3: {own}\n{site}")
    output = call(folder.parent, "beltwatch", "watch", folder / "site.yaml", status=status)
    assert "Traceback" not in output
    return [
        json.loads(line) if line.startswith("{") else {"type": "text", "text": line}
        for line in output.splitlines()
    ]


def of_type(events, kind, key=None):
    return [event[key] if key else event for event in events if event["type"] == kind]


@pytest.mark.parametrize(
    ("pose", "step", "load"), [(LEVEL, 170, COAL), (SLANTED, 70, COAL), (LEVEL, 90, bare_belt)]
)
def test_one_object_gives_one_alarm(painted, tmp_path, pose, step, load):
    cargo = carrying((100, 80, RED), (700, 120, GREEN), (1300, 700, RED), load=load)
    frames = film(2600 // step, step, cargo, pose)
    write_video(tmp_path / "clip.mp4", frames, pose)
    events = watch(
        tmp_path,
        painted / "model",
        "belt_width_mm: 1200, belt_length_mm: 1800",
        "rules: {Wood: Warn}",
    )
    bar, wood, _ = alarms = of_type(events, "alarm")
    assert [(a["label"], a["action"]) for a in alarms] == [
        ("iron_bar", "stop"),
        ("wood", "warn"),
        ("iron_bar", "stop"),
    ]
    assert of_type(events, "health", "state") == ["ok"]
    assert wood["size_mm"] == pytest.approx([120 * 3.75, 40 * 3.75], abs=35)
    x, y = map(round, bar["centre"])
    assert frames[round(10 * bar["source_seconds"])][y, x].argmax() == 2
    assert read_image(tmp_path / "site.state" / bar["picture"]).shape == (480, 640, 3)
    stored = sqlite3.connect(tmp_path / "site.state/events.db").execute("SELECT body FROM events")
    assert [json.loads(body) for [body] in stored] == events


def test_a_stopped_belt_repeats_nothing_and_a_fixed_thing_raises_nothing(painted, tmp_path):
    running = film(30, 60, carrying((600, 80, RED)))
    for frame in running:
        cv2.rectangle(frame, (300, 330), (380, 380), GREEN, -1)
    write_video(tmp_path / "clip.mp4", running[:16] + noisy(running[15], 60) + running[16:])
    to_h264(tmp_path / "clip.mp4", tmp_path / "h264.mp4")
    for source in ("clip.mp4", "h264.mp4"):
        events = watch(tmp_path, painted / "model", source=source)
        assert of_type(events, "alarm", "label") == ["iron_bar"]
        assert of_type(events, "health", "state") == ["ok"]


def test_a_belt_too_fast_to_follow_is_no_clear_belt(painted, tmp_path):
    write_video(tmp_path / "clip.mp4", film(45, 480, carrying()))
    assert of_type(watch(tmp_path, painted / "model"), "health", "state")[-1] == "unchecked"


def test_size_decides_the_action(painted, tmp_path):
    cargo = carrying((0, 30, RED), (600, 90, RED), (1300, 400, RED))
    write_video(tmp_path / "clip.mp4", film(60, 40, cargo))
    rules = "rules: {default: {stop_from_mm: 1000, warn_from_mm: 300}}"
    events = watch(tmp_path, painted / "model", "belt_width_mm: 1200", rules)
    assert of_type(events, "alarm", "action") == ["log", "warn", "stop"]


def test_each_fault_is_a_state_of_its_own(painted, tmp_path):
    frames = film(42, 60, carrying())
    good, during = frames[:16], frames[16:]

    def captioned(frame):
        return cv2.putText(
            frame, "CAM 3  12:00", (12, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2
        )

    turn = cv2.getRotationMatrix2D((100, 100), 6, 1) + np.array([[0, 0, 30], [0, 0, 35]])
    faults = {
        "frozen": [good[-1]] * 30,
        "dark": [captioned(f) for f in noisy(np.full_like(good[0], 2), 10)],
        "covered": noisy(np.full_like(good[0], 120), 10),
        "blurred": [captioned(noisy(cv2.GaussianBlur(f, (0, 0), 5), 1)[0]) for f in during],
        "moved": [
            captioned(cv2.warpAffine(f, turn, (640, 480), borderMode=cv2.BORDER_REFLECT))
            for f in during
        ],
    }
    write_video(
        tmp_path / "clip.mp4", [frame for fault in faults.values() for frame in good + fault] + good
    )
    to_h264(tmp_path / "clip.mp4", tmp_path / "h264.mp4")
    for source in ("clip.mp4", "h264.mp4"):
        health = of_type(watch(tmp_path, painted / "model", source=source), "health")
        assert [e["state"] for e in health] == [
            state for fault in faults for state in ("ok", fault)
        ] + ["ok"]
        assert all(e["healthy"] == (e["state"] == "ok") != bool(e["reason"]) for e in health)


@pytest.mark.parametrize(
    ("verdict", "camera", "armed"),
    [
        ("refused", "accept_unproved: true", False),
        ("unproved", "", False),
        ("unproved", "accept_unproved: true", True),
    ],
)
def test_only_a_trusted_bundle_is_armed(painted, tmp_path, verdict, camera, armed):
    (tmp_path / "belt.json").write_bytes((painted / "belt.json").read_bytes())
    events = watch(
        tmp_path, write_bundle(tmp_path / "model", verdict), camera, source=painted / "clip.mp4"
    )
    assert of_type(events, "alarm", "action") == ["stop" if armed else "log"] * 2
    assert of_type(events, "health", "healthy") == [armed]


def test_a_video_that_cannot_be_checked_is_no_clear_belt(painted, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"no video")
    (tmp_path / "belt.json").write_bytes((painted / "belt.json").read_bytes())
    assert "not a video that can be read" in str(watch(tmp_path, painted / "model", status=1))
    to_h264(painted / "clip.mp4", tmp_path / "wide.mp4", "-vf", "scale=640:200")
    events = watch(tmp_path, painted / "model", source="wide.mp4")
    assert of_type(events, "health", "state") == ["moved"] and "another shape" in str(events)
    assert of_type(events, "alarm", "label") == ["iron_bar", "wood"]
    whole = to_h264(
        painted / "clip.mp4", tmp_path / "cut.mp4", "-movflags", "faststart"
    ).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 3])
    assert "cut short" in str(watch(tmp_path, painted / "model", source="cut.mp4", status=1))
    output = str(
        watch(tmp_path, painted / "model", "rules: {wod: log}", source="cut.mp4", status=1)
    )
    assert "Did you mean 'wood'" in output
