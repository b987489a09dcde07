"""The journal and its neighbours, without a running site."""

import contextlib
import json
import sqlite3
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.site.events import AlarmEvent, BeltEvent, RolloutEvent
from beltwatch.site.recorder import Recorder
from beltwatch.site.settings import load_site
from beltwatch.site.storage import journal as journal_module
from beltwatch.site.storage import pictures, writer
from beltwatch.site.storage.database import check_whole, set_aside_and_salvage
from beltwatch.site.storage.faults import DamagedError, set_aside_in
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.journal import Journal
from beltwatch.site.storage.overrides import Overrides
from support.rig import Rig, until
from support.sites import copy_released_folder, locked, write_site

PAGE = 4096


def event(size=600):
    return RolloutEvent(stage="done", model="a", text="x" * size)


def filled(path, count):
    """Every 50th is marked, and every 70th unsent."""
    journal = Journal(path)
    events = [event() for _ in range(count)]
    for index, each in enumerate(events):
        journal.add(each, ["mqtt"] * (index % 70 == 0), mark=None if index % 50 else "true")
    assert journal.settle(60)
    return journal, events


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    journal, events = filled(tmp_path_factory.mktemp("whole") / "events.db", 600)
    return journal.path.read_bytes(), events


@settings(max_examples=15)
@given(st.floats(0.05, 0.99), st.integers(1, 3), st.booleans())
def test_damage_anywhere_is_found_and_costs_only_the_events_near_it(
    whole, tmp_path_factory, place, pages, is_cut
):
    content, events = whole
    start = PAGE * int(place * len(content) / PAGE)
    end = min(start + PAGE * pages, len(content))
    damaged = content[:start] + (b"" if is_cut else bytes(end - start) + content[end:])
    path = tmp_path_factory.mktemp("damaged") / "events.db"
    path.write_bytes(damaged)
    with pytest.raises(DamagedError):
        check_whole(path)
    path.write_bytes(set_aside_and_salvage(path))
    check_whole(path)
    saved = [entry.event.to_json() for entry in reversed(Journal(path).find())]
    bodies = [each.to_json() for each in events]
    assert saved == list(filter(set(saved).__contains__, bodies))
    assert len(saved) >= sum(body.encode() in damaged for body in bodies) - 2
    assert [aside.read_bytes() for aside in set_aside_in(path.parent)] == [damaged]


def test_damage_that_no_search_has_met_is_repaired_with_marks_and_unsent_events(whole, tmp_path):
    content, events = whole
    page = PAGE * (content.index(events[325].to_json().encode()) // PAGE)
    (tmp_path / "events.db").write_bytes(content[:page] + bytes(PAGE) + content[page + PAGE :])
    folder = SiteFolder(tmp_path, max_mb=100)
    folder.look_after(["mqtt"], set)
    until(lambda: any("events.db was damaged" in fault for fault in folder.faults))
    until(lambda: not folder.journal.fault)
    assert [entry.event for entry in folder.journal.find(mark="true")] == events[::50][::-1]
    assert folder.journal.waiting_for("mqtt") == events[::70]


def test_a_search_in_slices_finds_what_one_query_would(tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "SLICE_ROWS", 7)
    journal = Journal(tmp_path / "events.db")
    events = [BeltEvent(camera="ab"[index % 5 == 0], points=[]) for index in range(60)]
    for each in events:
        journal.add(each, [])
    for each in events[20:40]:
        journal.drop(each.id)
    for limit in (1, 3, 50):
        for before in (None, 0, 1, 2, 16, 30, 56):
            found = journal.find(limit, before=before, camera="b")
            wanted = [n for n in (56, 51, 46, 41, 16, 11, 6, 1) if before is None or n < before]
            assert [entry.number for entry in found] == wanted[:limit]


def test_an_event_is_stored_between_two_slices_of_a_search(tmp_path, monkeypatch):
    journal, events = filled(tmp_path / "events.db", 30)
    stored_meanwhile = []

    def parse(body):
        journal.add(event(), [])
        stored_meanwhile.append(journal.settle(60))
        return RolloutEvent.model_validate_json(body)

    monkeypatch.setattr(journal_module, "SLICE_ROWS", 10)
    monkeypatch.setattr(journal_module, "parse_event", parse)
    assert [entry.event for entry in journal.find()] == events[::-1]
    assert stored_meanwhile == [True] * 30


def test_events_are_stored_between_the_steps_of_pruning(tmp_path):
    journal, events = filled(tmp_path / "events.db", 3000)
    newer = []
    for _ in journal.prune(500_000):
        newer.append(event(10))
        journal.add(newer[-1], [])
        assert journal.settle(60)
    kept = {entry.event.id for entry in journal.find()}
    assert len(newer) > 3 and journal.bytes_used <= 500_000
    assert {each.id for each in [*events[::50], *events[::70], events[-1], *newer]} <= kept


def test_events_wait_in_memory_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_WAITING", 5)
    journal, _ = filled(tmp_path / "events.db", 0)
    events = [event() for _ in range(8)]
    with locked(journal.path):
        for each in events:
            journal.add(each, [])
        assert "no more can wait" in until(lambda: journal.fault)
    until(lambda: not journal.fault)
    assert [entry.event for entry in journal.find()] == events[:5][::-1]


class Outputs:
    names = ()

    def __init__(self):
        self.sent = []
        self.send = self.sent.append
        self.print = lambda _: None


def test_stops_go_out_while_pictures_hang_and_few_frames_wait(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    write_site(rig)
    folder, outputs = SiteFolder(copy_released_folder(rig), max_mb=100), Outputs()
    recorder = Recorder(load_site(tmp_path / "site.yaml"), folder, outputs)
    recorder.start()
    frame, disk_answers, save = (
        np.zeros((48, 64, 3), np.uint8),
        threading.Event(),
        folder.pictures.save,
    )
    monkeypatch.setattr(pictures, "MOST_WAITING_BYTES", 2 * frame.nbytes)
    monkeypatch.setattr(folder.pictures, "save", lambda *of: disk_answers.wait(90) and save(*of))
    fields = recorder.stops.held[0].model_dump(exclude={"id"})
    alarms = [AlarmEvent(**fields) for _ in range(3)]
    for alarm in alarms:
        recorder.record_alarm(alarm, frame)
        assert recorder.stops.held[-1].id == alarm.id
    recorder.finish()
    assert [(sent.id, bool(sent.picture)) for sent in outputs.sent] == [
        (alarm.id, alarm is not alarms[2]) for alarm in alarms
    ]
    assert "the disk is too slow" in folder.pictures.fault
    disk_answers.set()
    assert until(lambda: folder.pictures.shown(alarms[1].id).exists())


def test_overrides_that_cannot_be_saved_are_taken_back(tmp_path):
    overrides = Overrides(tmp_path)
    overrides.reconcile("belt", "model", None, None)
    first = replace(overrides.of("belt"), releases=("000001/belt",))
    with overrides.saving():
        overrides.put("belt", first)
    (tmp_path / ".choices.json.partial").symlink_to("/dev/full")
    with (
        pytest.raises(UserError, match="Nothing was changed: the disk is full"),
        overrides.saving(),
    ):
        overrides.put("belt", replace(first, releases=()))
    assert overrides.of("belt") == Overrides(tmp_path).of("belt") == first


def test_a_newer_versions_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "choices.json").write_text(json.dumps({"format_version": 3}))
    with contextlib.closing(sqlite3.connect(tmp_path / "events.db")) as db:
        db.execute("PRAGMA user_version = 2")
    for opening in (lambda: Overrides(tmp_path), lambda: Journal(tmp_path / "events.db")):
        with pytest.raises(UserError, match="written by a newer version"):
            opening()
    assert not set_aside_in(tmp_path)
