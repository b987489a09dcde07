"""Which labels each mix of marks and misses gives, as `beltwatch add` reads them."""

import zipfile

import numpy as np
import pytest

from beltwatch.data.scan import scan
from beltwatch.inference.belt import Belt
from beltwatch.site.console.frames_zip import write_frames
from beltwatch.site.console.marked_frames import marked_frames
from beltwatch.site.events import AlarmEvent, Box, MissEvent, timestamp
from beltwatch.site.settings import CameraSettings
from beltwatch.site.setups import Setup
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.overrides import Drawing

PLACES = {"a": (10, 100, 60, 150), "b": (200, 100, 260, 150), "c": (400, 200, 460, 250)}
NOON = 1_800_000_000
UNLABELLED = None


def box(track, **more):
    return {"label": f"thing_{track}", "xyxy": PLACES[track], "track": track} | more


def frame_at(second):
    return {"camera": "belt", "time": timestamp(NOON + second), "frame_size": (640, 480)}


def alarm(second, track, mark, others=""):
    rest = {"action": "stop", "source_seconds": 0, "escalates": False, "armed": True, "model": "m"}
    seen = [Box(score=0.9, **box(other)) for other in others]
    return AlarmEvent(score=0.9, others=seen, **box(track), **frame_at(second), **rest), mark


def miss(second, place, mark="true", **is_real):
    seen = [Box(score=0.9, **box(at) | {"track": None}, real=real) for at, real in is_real.items()]
    own = box(place) | {"track": f"miss {second} {place}"}
    return MissEvent(others=seen, model="m", **own, **frame_at(second)), mark


@pytest.fixture
def storage(tmp_path):
    return SiteFolder(tmp_path / "site", 100)


@pytest.fixture
def setup(storage, painted, tmp_path):
    files = {"source": "clip.mp4", "belt": "belt.json", "model": "model"}
    settings = CameraSettings.model_validate(files, context=painted)
    return Setup("belt", settings, tmp_path / "site", storage.overrides)


def export(events, setup, storage, path):
    for event, mark in events:
        picture = np.full((480, 640, 3), int(event.time[17:19]), np.uint8)
        storage.pictures.draw_and_save(event.id, picture, event.xyxy, event.label)
        storage.journal.add(event, [], mark=mark)
    with path.open("wb") as file:
        write_frames(file, marked_frames(setup, storage.journal, storage.pictures), setup.belt)
    return path


CASES = {
    "two misses on one frame": ([miss(0, "a"), miss(0, "b")], ["ab"]),
    "one miss from two consoles": ([miss(0, "a"), miss(0, "a")], ["a"]),
    "a miss on an alarm's frame": ([alarm(0, "a", "true"), miss(0, "b")], ["ab"]),
    "a false box in a miss's frame": ([alarm(0, "a", "false"), miss(0, "b", a=None)], ["b"]),
    "a fixture, and a ticked box": ([miss(0, "a", b=False, c=True)], ["ac"]),
    "a box that the operator was not shown": ([miss(0, "a", b=None)], [UNLABELLED]),
    "a withdrawn miss": ([miss(0, "a", "false"), miss(9, "b", None), miss(20, "c")], ["c"]),
    "a true stop after a false warning": (
        [alarm(0, "a", "false"), alarm(1, "a", "true")],
        [UNLABELLED, "a"],
    ),
    "two alarms on one frame": ([alarm(0, "a", "true", "b"), alarm(0, "b", "false", "a")], ["a"]),
    "a neighbour confirmed later": (
        [alarm(0, "a", "false", "b"), alarm(1, "b", "true", "a")],
        ["b", "b"],
    ),
    "an unmarked neighbour": ([alarm(0, "a", "false", "b"), alarm(1, "b", None)], [UNLABELLED]),
    "a false alarm beside a miss": ([alarm(0, "a", "false"), miss(1, "b")], [UNLABELLED, "b"]),
    "a false alarm long before a miss": ([alarm(0, "a", "false"), miss(9, "b")], ["", "b"]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_frame_comes_once_with_exactly_its_confirmed_boxes(case, setup, storage, tmp_path):
    events, expected = CASES[case]
    source = scan(export(events, setup, storage, tmp_path / "marked.zip"))
    times = {f"{event.id}.jpg": event.time for event, _ in events}
    frames = sorted(source.frames, key=lambda frame: times[frame.name])
    found = [f.boxes and sorted((box.label, box.xyxy) for box in f.boxes) for f in frames]
    assert found == [
        places if places is UNLABELLED else [(f"thing_{at}", PLACES[at]) for at in places]
        for places in expected
    ]
    assert source.belt.points == setup.belt.points


def test_frames_from_before_a_move_keep_their_own_belt(setup, storage, tmp_path):
    first = setup.belt
    second = Belt(((0, 100), (640, 100), (640, 400), (0, 400)), (640, 480))
    setup.add_drawing(Drawing(second, timestamp(NOON + 5), has_moved=True))
    path = export([miss(0, "a"), miss(10, "b")], setup, storage, tmp_path / "marked.zip")
    archive = zipfile.ZipFile(path)
    [inner] = [name for name in archive.namelist() if name.endswith(".zip")]
    archive.extract(inner, tmp_path)
    for file, belt, label in ((path, second, "thing_b"), (tmp_path / inner, first, "thing_a")):
        source = scan(file)
        assert source.belt.points == belt.points
        assert [box.label for frame in source.frames for box in frame.boxes] == [label]
