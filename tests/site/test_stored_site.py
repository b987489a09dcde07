"""A site's folder as 0.2.0's `beltwatch watch` left it, but for most of its kept frames.

Its broker was down throughout. Two alarms were marked and a stop acknowledged; then a miss was
reported, the belt drawn, and a rollout undone. A later stop still holds.
"""

import contextlib
import io
import json
import shutil
import sqlite3
import zipfile
from pathlib import Path

import pytest

from support.rig import until

STORED = Path(__file__).parents[1] / "released/0.2.0/site"


@pytest.fixture
def stored(rig):
    """Its events, newest first, as `/api/events` should give them."""
    shutil.copytree(STORED, rig.folder, dirs_exist_ok=True)
    with contextlib.closing(sqlite3.connect(rig.folder / "site.state/events.db")) as database:
        rows = database.execute("SELECT body, number, holding, mark FROM events").fetchall()
    return [
        json.loads(body) | {"number": number, "holding": bool(holding), "mark": mark}
        for body, number, holding, mark in reversed(rows)
    ]


def start(rig, source, **more):
    camera = {"source": source, "belt": "belt.json", "loop": True, "belt_width_mm": 1200}
    rig.write_site(name="pit", model="model", cameras={"belt": camera}, **more)
    rig.watch()


def without(event, *keys):
    return {key: value for key, value in event.items() if key not in keys}


def as_sent(event):
    return without(event, "number", "holding", "mark")


def test_its_history_and_stop_are_whole_and_its_undelivered_events_arrive(rig, stored):
    kinds = {"alarm", "health", "acknowledged", "rollout", "belt", "miss"}
    assert {event["type"] for event in stored} == kinds
    rig.start_broker()
    silent = f"rtsp://127.0.0.1:{rig.ports['rtsp']}/belt"
    start(rig, silent, mqtt={"host": "127.0.0.1", "port": rig.ports["mqtt"]})

    assert rig.http.get("/api/events", params={"before": len(stored) + 1}).json() == stored
    [held] = [event for event in stored if event["holding"]]
    status = rig.status()
    assert status["stop"] and status["stops"] == [as_sent(held)]
    assert status["rollout"]["stage"] == "undone"
    assert rig.http.get(f"/{held['picture']}").is_success
    marked = zipfile.ZipFile(
        io.BytesIO(rig.http.get("/api/cameras/belt/marked-frames.zip").content)
    )
    drawings = [json.loads(marked.read(name)) for name in marked.namelist() if "json" in name]
    labels = [[shape["label"] for shape in drawing["shapes"]] for drawing in drawings]
    assert labels == [["iron_bar", "wood"], [], ["belt"]]  # the miss lies in the true alarm's frame

    undelivered = [as_sent(event) for event in reversed(stored) if event["type"] != "miss"]
    until(lambda: rig.published(id=undelivered[-1]["id"]))
    arrived = {message["id"]: without(message, "topic", "received") for message in rig.published()}
    assert [event for event in arrived.values() if event in undelivered] == undelivered

    rig.http.post("/api/acknowledge")
    until(lambda: rig.published(type="acknowledged", alarm=held["id"]))
    assert not rig.status()["stop"]


def test_its_drawn_belt_and_kept_frames_are_still_used(rig, stored):
    kept = list(rig.folder.glob("site.state/cameras/belt/*/frames/*.jpg"))
    start(rig, "clip.mp4")
    until(lambda: rig.status()["healthy"])
    [drawn] = [event["points"] for event in stored if event["type"] == "belt"]
    assert rig.http.get("/api/cameras/belt/live").json()["belt"] == drawn
    assert kept and all(frame.exists() for frame in kept)
