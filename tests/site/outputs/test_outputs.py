"""A live site against real MediaMTX, ffmpeg, Mosquitto and a pymodbus client."""

import sqlite3

import psutil
from pymodbus.client import ModbusTcpClient

from support.painted import write_bundle
from support.rig import CAMERA_PASSWORD, until

STOP, WARNING, HEALTHY, HEARTBEAT, STATE, ACKNOWLEDGE, STORAGE_OK = range(7)


def plc_of(rig):
    plc = ModbusTcpClient("127.0.0.1", port=rig.ports["modbus"])
    until(plc.connect)
    return plc


def signal(plc, offset, block=0):
    return plc.read_holding_registers(16 * block + offset).registers[0]


def more_alarms(rig, count=1):
    before = len(rig.printed(type="alarm"))
    until(lambda: len(rig.printed(type="alarm")) >= before + count)


def test_no_event_is_lost_when_the_stream_the_broker_and_the_process_are_killed(
    rig, painted, webhook
):
    rig.start_rtsp_server()
    rig.start_broker()
    source = rig.stream("belt", painted / "h264.mp4")
    rig.kill("belt")
    rig.write_site(
        name="pit",
        model=painted / "model",
        rules={"wood": "warn"},
        cameras={"belt": {"source": source, "belt": painted / "belt.json", "timeout_seconds": 3}},
        mqtt={"host": "127.0.0.1", "port": rig.ports["mqtt"]},
        webhooks=[{"url": webhook.url, "token": "hook-token"}],
        modbus={"port": rig.ports["modbus"], "acknowledge": True},
    )
    rig.watch()
    plc = plc_of(rig)
    assert [signal(plc, offset, 1) for offset in (STOP, HEALTHY, STATE)] == [0, 0, 0]
    until(lambda: rig.published(type="health", state="offline"))
    rig.stream("belt", painted / "h264.mp4")
    until(lambda: all(signal(plc, offset, 1) for offset in (STOP, WARNING, HEALTHY)))
    assert (
        plc.read_discrete_inputs(16, count=3).bits[:3]
        == plc.read_coils(0, count=3).bits[:3]
        == [True] * 3
    )
    until(lambda: rig.published(topic="beltwatch/pit/belt/alarm", label="iron_bar", action="stop"))
    for level in (1, 0):
        until(lambda level=level: signal(plc, HEARTBEAT) == level)

    rig.processes["belt"].suspend()  # the connection stays open, and nothing comes
    until(lambda: not signal(plc, HEALTHY))
    rig.kill("belt")
    assert signal(plc, STOP)
    assert plc.write_coil(16 + STOP, False).isError() and signal(plc, STOP)
    plc.write_coil(16 + ACKNOWLEDGE, False)
    assert not plc.write_coil(16 + ACKNOWLEDGE, True).isError() and not signal(plc, STOP)
    rig.stream("belt", painted / "h264.mp4")
    until(lambda: signal(plc, STOP))
    plc.write_coil(16 + ACKNOWLEDGE, True)  # still on: that is no new acknowledgement
    assert signal(plc, STOP)

    rig.kill("broker")
    webhook.answer = lambda _: (503, {})
    more_alarms(rig, 2)
    assert all(output["fault"] and output["waiting"] for output in rig.status()["outputs"])
    rig.kill("watch")
    rig.kill("belt")
    rig.start_broker()
    webhook.answer = lambda _: (200, {})
    rig.watch()
    plc = plc_of(rig)
    assert (signal(plc, STOP), signal(plc, HEALTHY)) == (1, 0)
    database = sqlite3.connect(rig.folder / "site.state/events.db")
    stored = {event_id for [event_id] in database.execute("SELECT id FROM events").fetchall()}
    assert stored >= {event["id"] for event in rig.printed()}
    for arrived in (rig.messages, webhook.events):
        until(lambda arrived=arrived: stored <= {event.get("id") for event in list(arrived)})
    assert webhook.events[0]["authorization"] == "Bearer hook-token"

    pages = rig.http.get("/api/status").text + rig.http.get("/api/events").text
    until(lambda: rig.published(type="status")[-1]["online"])
    rig.kill("watch")
    until(lambda: not rig.published(type="status")[-1]["online"])
    files = [
        *rig.folder.glob("watch.*"),
        *(p for p in rig.folder.glob("site.state/**/*") if p.is_file()),
    ]
    told = [pages.encode(), repr(rig.messages).encode(), *(path.read_bytes() for path in files)]
    assert not any(CAMERA_PASSWORD.encode() in text for text in told)


def test_a_full_disk_stops_no_alarm_and_an_unproved_model_sends_none(rig, painted, webhook):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    unproved = camera | {"model": write_bundle(rig.folder / "unproved", "unproved")}
    rig.write_site(
        model=painted / "model",
        cameras={"proved": camera, "unproved": unproved},
        webhooks=[{"url": webhook.url}],
        modbus={"port": rig.ports["modbus"]},
    )
    process, plc = rig.watch(), plc_of(rig)
    until(
        lambda: (
            rig.printed(type="alarm", camera="unproved")
            and signal(plc, HEALTHY, 1)
            and signal(plc, STOP, 1)
        )
    )
    assert [signal(plc, STOP, 2), signal(plc, HEALTHY, 2), signal(plc, HEALTHY)] == [0, 0, 0]
    assert plc.write_register(ACKNOWLEDGE, 1).isError()

    def alarms(**wanted):
        return [
            e for e in list(webhook.events) if (wanted | {"type": "alarm"}).items() <= e.items()
        ]

    unlimited = psutil.RLIM_INFINITY
    process.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited))  # every write now fails
    [unstored, *_] = until(lambda: alarms(picture=None))
    assert not rig.status()["storage_ok"] and not signal(plc, STORAGE_OK)
    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: rig.status()["storage_ok"] and signal(plc, STORAGE_OK))
    assert unstored["id"] in rig.http.get("/api/events").text
    assert not alarms(camera="unproved")
    process.terminate()
    assert process.wait() == 0
    assert any(event.get("reason") == "beltwatch was stopped." for event in webhook.events)
