"""A stop holds until someone who saw it releases it, whatever happens to the site meanwhile."""

import pytest

from beltwatch.site.events import AlarmEvent
from beltwatch.site.signals import MOST_STOPS, Stops
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.stop_record import read_stops
from support.rig import until
from support.sites import (
    DAMAGES,
    SmallDisk,
    acknowledge_by_plc,
    copy_released_folder,
    damage,
    faults_of,
    held_ids,
    locked,
    stop_bits,
    write_site,
)


def restart_unseeing(rig, program="beltwatch", **site):
    """After it, any stop is one from before."""
    if "watch" in rig.processes:
        rig.kill("watch")
    write_site(rig, sees_objects=False, **site)
    rig.watch(program)


def test_each_objects_stop_is_held_and_acknowledged_by_itself(rig):
    write_site(rig)
    rig.watch()
    until(lambda: len(rig.printed(action="stop")) >= 3)
    restart_unseeing(rig)
    first, second, *others = held_ids(rig)
    assert [first, second] == [alarm["id"] for alarm in rig.printed(action="stop")[:2]]

    for _ in range(2):  # a double click
        rig.http.post("/api/acknowledge", json={"camera": "belt", "alarm": second})
    assert held_ids(rig) == [first, *others] and stop_bits(rig) == [1, 1]
    rig.http.post("/api/acknowledge", json={"camera": "belt"})
    assert stop_bits(rig) == [0, 0]
    until(lambda: len(rig.printed(type="acknowledged")) >= 2 + len(others))
    assert [event["alarm"] for event in rig.printed(type="acknowledged")] == [
        second,
        first,
        *others,
    ]
    restart_unseeing(rig)
    assert stop_bits(rig) == [0, 0]


def test_the_stop_of_a_camera_that_is_gone_holds_every_camera(rig):
    copy_released_folder(rig)
    restart_unseeing(rig, cameras=["north", "south"])
    assert stop_bits(rig, 2) == [1, 1, 1]
    acknowledge_by_plc(rig, block=2)  # whoever looked at south has not seen the other belt
    assert stop_bits(rig, 2) == [1, 1, 1]
    [stop] = rig.status()["stops"]
    assert stop["camera"] == "belt"
    rig.http.post("/api/acknowledge", json={"camera": "belt", "alarm": stop["id"]})
    assert stop_bits(rig, 2) == [0, 0, 0]


def test_a_sites_only_camera_keeps_its_stop_under_a_new_name(rig):
    copy_released_folder(rig)
    restart_unseeing(rig, cameras=["renamed"])
    assert stop_bits(rig) == [1, 1]
    acknowledge_by_plc(rig, block=1)
    assert stop_bits(rig) == [0, 0]


def test_a_stop_that_the_database_never_took_is_sent_and_outlives_a_kill(rig):
    rig.start_broker()
    mqtt = {"host": "127.0.0.1", "port": rig.ports["mqtt"]}
    write_site(rig, mqtt=mqtt)
    rig.watch()
    until(lambda: rig.published(action="stop"))
    with locked(rig.folder / "site.state/events.db"):
        rig.http.post("/api/acknowledge")
        acknowledged = until(lambda: rig.published(type="acknowledged"))
        [unstored, *_] = until(lambda: held_ids(rig))
        until(lambda: rig.published(id=unstored))
        until(lambda: not rig.status()["storage_ok"])
        faults = rig.status().get("storage_faults")
        rig.kill("watch")
    restart_unseeing(rig)
    assert unstored in held_ids(rig) and stop_bits(rig) == [1, 1]
    assert acknowledged[0]["alarm"] not in held_ids(rig)
    until(lambda: unstored in rig.http.get("/api/events").text)
    assert "another program has locked events.db" in faults[0] and "full" not in faults[0]


def test_a_stop_outlives_its_database_and_a_lost_record_is_made_up_for(rig):
    write_site(rig)
    rig.watch()
    until(lambda: rig.printed(action="stop"))
    restart_unseeing(rig)
    stops = rig.status()["stops"]
    rig.kill("watch")
    damage(rig.folder / "site.state/events.db", "emptied")
    rig.watch()
    assert rig.status()["stops"] == stops and stop_bits(rig) == [1, 1]

    until(lambda: rig.printed(id=stops[-1]["id"])[1:])  # it is stored and sent again
    rig.kill("watch")
    damage(rig.folder / "site.state/stops.json.gz", "zeroed")
    rig.watch()
    *known, precaution = rig.status()["stops"]
    assert known == stops and "stops.json.gz was damaged" in precaution["text"]


@pytest.mark.parametrize("how", [*DAMAGES, "deleted"])
def test_the_belt_stays_stopped_if_the_only_record_of_its_stop_is_lost(rig, how):
    database = copy_released_folder(rig) / "events.db"
    if how == "deleted":
        database.unlink()
    else:
        damage(database, how)
    restart_unseeing(rig)
    assert stop_bits(rig) == [1, 1]
    [precaution] = until(lambda: rig.printed(type="precaution"))
    assert "not known whether a stop was held" in precaution["text"]
    assert precaution["id"] in held_ids(rig)
    acknowledge_by_plc(rig, block=0)
    assert stop_bits(rig) == [0, 0]


def test_on_a_full_disk_a_stop_outlives_a_kill_and_so_does_its_release(rig):
    disk = SmallDisk(rig)
    restart_unseeing(rig, disk.program)
    until(lambda: stop_bits(rig) == [0, 0])
    rig.kill("watch")
    disk.fill()
    write_site(rig)
    rig.watch(disk.program)
    [alarm, *_] = until(lambda: rig.printed(action="stop"))
    restart_unseeing(rig, disk.program)
    assert held_ids(rig)[0] == alarm["id"] and not rig.printed(type="precaution")
    assert "the disk is full" in faults_of(rig)
    rig.http.post("/api/acknowledge")
    until(lambda: rig.printed(type="acknowledged"))
    restart_unseeing(rig, disk.program)
    assert stop_bits(rig) == [0, 0]
    disk.make_room()
    until(lambda: not faults_of(rig))


def test_on_a_read_only_disk_the_site_watches_and_starts_stopped(rig):
    disk = SmallDisk(rig)
    disk.remount("ro")
    write_site(rig)
    rig.watch(disk.program)
    [alarm, *_] = until(lambda: rig.printed(action="stop", type="alarm"))
    until(lambda: rig.printed(type="health", healthy=True))
    assert "read-only" in faults_of(rig) and "full" not in faults_of(rig)
    assert rig.status()["stops"][0]["type"] == "precaution"

    disk.remount("rw")
    until(lambda: not faults_of(rig))
    stored = rig.http.get("/api/events", params={"type": "alarm", "limit": 1000}).json()
    assert {event["id"]: event["picture"] for event in stored}[alarm["id"]] is None
    restart_unseeing(rig, disk.program)
    assert alarm["id"] in held_ids(rig)


def test_stops_that_nobody_acknowledges_do_not_pile_up(rig):
    folder = SiteFolder(copy_released_folder(rig), max_mb=100)
    stops = Stops("pit", folder)
    [other] = stops.held
    fields = other.model_dump(exclude={"id"}) | {"camera": "busy"}
    alarms = [AlarmEvent(**fields) for _ in range(MOST_STOPS + 3)]
    for alarm in alarms:
        stops.hold(alarm)
    assert list(stops.held) == [other, *alarms[3:]]
    until(lambda: read_stops(folder.path / "stops.json.gz").held == list(stops.held))
