import zipfile
from collections import Counter
from pathlib import PurePath

import pytest

from beltwatch.common.errors import UserError
from beltwatch.config.schema import Split
from beltwatch.data.clips import clips_and_orders
from beltwatch.data.ingest import ingest
from beltwatch.data.scan import scan
from beltwatch.data.store import add_frames
from beltwatch.inference.images import write_image
from support.pictures import picture


def write(folder, seeds, label="wood"):
    """`seeds` maps file stems to pictures; equal seeds make near copies."""
    for index, (stem, seed) in enumerate(seeds.items()):
        write_image(folder / f"{stem}.jpg", picture(seed).clip(0, 250) + index % 3)
        (folder / f"{stem}.txt").write_text("0 .5 .5 .2 .2")
    (folder / "classes.txt").write_text(label)
    return folder


def numbered(start, stop):
    return {f"f{10 * n}": n for n in range(start, stop)}


@pytest.fixture
def cameras(tmp_path):
    return tmp_path / "cameras"


def add(cameras, folder, name="one"):
    camera = add_frames(cameras, name, scan(folder), None, Split())
    (cameras / f"{name}.dvc").touch()
    return camera


def splits(cameras, camera="one"):
    sets = ingest(cameras, ["one"])
    return {f.name[:-4]: s for s in sets for f in sets[s].frames if f.camera == camera}


def test_clips_and_orders_come_from_names():
    paths = ["0007Date_01.jpg", "0013Date_01.jpg", "0002Date_02.jpg", "train/run2/9.png", "x.jpg"]
    assert clips_and_orders(list(map(PurePath, paths))) == [
        ("#Date_01", 7),
        ("#Date_01", 13),
        ("#Date_02", 2),
        ("run2/#", 9),
        ("x", 0),
    ]


def test_the_split_follows_time(tmp_path, cameras):
    add(cameras, write(tmp_path / "a", numbered(0, 100)))
    found = splits(cameras)
    assert [found[n] for n in numbered(0, 100)] == ["train"] * 70 + ["val"] * 15 + ["test"] * 15


def test_whole_clips_stay_together(tmp_path, cameras):
    add(
        cameras,
        write(
            tmp_path / "a", {f"{c}_{9 * n}": 7 * ord(c) + n for c in "abcdefghij" for n in range(7)}
        ),
    )
    found = splits(cameras)
    assert len({(name[0], split) for name, split in found.items()}) == 10
    assert set(found.values()) == {"train", "val", "test"}


def test_near_copies_share_a_split_however_far_apart(tmp_path, cameras):
    add(cameras, write(tmp_path / "a", numbered(0, 60) | {"f5": 58, "f415": 42, "f999": 20}))
    found = splits(cameras)
    assert (found["f5"], found["f415"], found["f999"]) == tuple(
        found[name] for name in ("f580", "f420", "f200")
    )


def test_adding_frames_moves_no_old_frame(tmp_path, cameras):
    add(cameras, write(tmp_path / "a", numbered(20, 60)))
    before = splits(cameras)
    add(cameras, write(tmp_path / "b", numbered(0, 30) | numbered(60, 90) | {"copy": 59}))
    after = splits(cameras)
    assert before.items() <= after.items()
    assert after["copy"] == before["f590"] == "test"
    assert 12 <= Counter(after.values())["test"] <= 15


def test_given_splits_are_kept_and_a_missing_one_is_borrowed_from_train(tmp_path, cameras):
    add(cameras, write(tmp_path / "train", numbered(0, 40)))
    add(cameras, write(tmp_path / "test", numbered(40, 45)))
    assert Counter(splits(cameras).values()) == {"train": 34, "val": 6, "test": 5}
    add(cameras, write(tmp_path / "val", numbered(45, 48)))
    assert Counter(splits(cameras).values()) == {"train": 40, "val": 3, "test": 5}


def test_another_camera_only_judges_and_changes_no_training_set(tmp_path, cameras):
    add(cameras, write(tmp_path / "a", numbered(0, 20)))
    before = ingest(cameras, ["one"])
    add(cameras, write(tmp_path / "b", numbered(30, 50), label="Wood"), "two")
    after = ingest(cameras, ["one"])
    assert Counter(splits(cameras, "two").values()) == {"test": 20}
    assert (after["train"], after["val"]) == (before["train"], before["val"])
    assert after["test"].classes == ["wood"]


def test_images_are_stored_unchanged_and_once(tmp_path, cameras):
    folder = write(tmp_path / "a", numbered(0, 5))
    add(cameras, folder)
    records = add(cameras, folder).records
    [pack] = (cameras / "one").glob("*.zip")
    assert len(records) == 5
    for record in records:
        original = (folder / record.frame.name).read_bytes()
        assert record.frame.read_bytes(cameras) == original
        assert zipfile.ZipFile(pack).read(record.frame.name) == original


def test_a_camera_name_cannot_leave_the_workspace(tmp_path, cameras):
    with pytest.raises(UserError, match="name"):
        add(cameras, write(tmp_path / "a", numbered(0, 2)), "../elsewhere")
