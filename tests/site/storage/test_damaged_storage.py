"""A site watches its belt whatever is wrong with its files, and says what that is."""

import json
import os

import pytest

from support.commands import call
from support.rig import until
from support.sites import (
    SmallDisk,
    copy_released_folder,
    damage,
    faults_of,
    stop_bits,
    write_site,
)


def doctor(rig, status, program="beltwatch"):
    return call(rig.folder, program, "doctor", "site.yaml", status=status)


def find(folder, name):
    [path] = folder.rglob(name)
    return path


@pytest.mark.parametrize(
    ("how", "other"),
    [
        ("cut", "choices.json"),
        ("zeroed", "surroundings.npz"),
        ("emptied", "choices.json"),
        ("half zeroed", "surroundings.npz"),
    ],
)
def test_damaged_files_are_found_set_aside_and_reported(rig, how, other):
    folder = copy_released_folder(rig)
    damaged = {}
    for name in ("events.db", other):
        damage(find(folder, name), how)
        damaged[name] = find(folder, name).read_bytes()
    write_site(rig)
    found = doctor(rig, status=1)
    assert "FIX  storage" in found and all(f"{name} is damaged" in found for name in damaged)

    rig.watch()
    [alarm, *_] = until(lambda: rig.printed(type="alarm"))
    until(
        lambda: (
            rig.printed(type="health", healthy=True)
            and alarm["id"] in rig.http.get("/api/events").text
        )
    )
    until(lambda: all(f"{name} was damaged" in faults_of(rig) for name in damaged))
    for name, content in damaged.items():
        aside = find(folder, f"*{name}.damaged-*")
        assert aside.read_bytes() == content
        aside.unlink()
    until(lambda: not faults_of(rig))


def test_a_database_that_is_damaged_under_a_running_site_is_replaced(rig):
    write_site(rig)
    rig.watch()
    until(lambda: rig.printed(type="alarm"))
    assert "ok   storage" in doctor(rig, status=0)

    def is_noticed():
        with (rig.folder / "site.state/events.db").open("r+b") as file:
            file.write(bytes(100))  # again and again, since a write under way would mend it
        return until(lambda: rig.printed(type="alarm")) and "damaged" in faults_of(rig)

    until(is_noticed, pause=1)
    before = len(rig.printed(type="alarm"))
    [alarm, *_] = until(lambda: rig.printed(type="alarm")[before:])
    until(lambda: alarm["id"] in rig.http.get("/api/events").text)
    assert stop_bits(rig) == [1, 1]
    assert "events.db was damaged, and is set aside" in doctor(rig, status=1)


def test_a_rolled_out_model_that_is_gone_is_reported(rig):
    choices = copy_released_folder(rig) / "choices.json"
    content = json.loads(choices.read_text())
    content["cameras"]["belt"]["releases"] = ["000001/belt"]
    choices.write_text(json.dumps(content))
    write_site(rig)
    rig.watch()
    assert "The model rolled out to belt no longer loads" in faults_of(rig)
    assert "000001/belt is missing or damaged" in doctor(rig, status=1)


def test_doctor_tells_a_read_only_folder_from_a_full_one(rig):
    disk = SmallDisk(rig)
    write_site(rig)
    disk.fill()
    assert "cannot be written: the disk is full" in doctor(rig, 1, disk.program)
    disk.remount("ro")
    assert "cannot be written: the disk is read-only" in doctor(rig, 1, disk.program)


def test_a_log_on_a_disk_that_hangs_holds_up_nothing(rig):
    (rig.folder / "site.state").mkdir()
    os.mkfifo(rig.folder / "site.state/beltwatch.log")  # opening it waits for ever
    write_site(rig)
    rig.watch()
    until(lambda: rig.printed(action="stop") and rig.printed(type="health", healthy=True))
