"""What a PLC's writes do, through a pymodbus client and plain sockets."""

import contextlib
import socket

import pytest
from pymodbus.client import ModbusTcpClient

from beltwatch.service import connections
from beltwatch.site.events import AlarmEvent
from beltwatch.site.outputs import modbus
from beltwatch.site.settings import load_site
from beltwatch.site.station import Station
from support.pictures import picture
from support.rig import until
from support.sockets import idle_clients, read_to_end

STOP, ACKNOWLEDGE, STORAGE_OK, STOP_COUNT = 0, 5, 6, 7
A, B = 16, 32  # the cameras' blocks
READ_STOP = bytes.fromhex("0001 0000 0006 01 03 0000 0001")


def write_site(rig, painted, names):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    rig.write_site(
        model=painted / "model",
        cameras=dict.fromkeys(names, camera),
        modbus={"port": rig.ports["modbus"], "acknowledge": True},
    )


@pytest.fixture
def connect(rig):
    with contextlib.ExitStack() as stack:
        yield lambda host="127.0.0.1": stack.enter_context(
            ModbusTcpClient(
                "127.0.0.1", port=rig.ports["modbus"], source_address=(host, 0), timeout=30
            )
        )


@pytest.fixture
def station(rig, painted):
    """Its cameras do not run, so a stop comes only when the test raises one."""
    write_site(rig, painted, "ab")
    station = Station(load_site(rig.folder / "site.yaml"))
    station.dispatch.start(station.recorder.stops, station.recorder.acknowledge)
    return station


def raise_stop(station, camera):
    box = {"label": "iron_bar", "score": 0.9, "xyxy": (0, 0, 9, 9), "frame_size": (640, 480)}
    about = {"source_seconds": 0, "escalates": False, "armed": True, "model": "m", "others": []}
    alarm = AlarmEvent(camera=camera, action="stop", **box, **about)
    station.recorder.record_alarm(alarm, picture(0, (640, 480)))
    return alarm.id


def read(plc, address):
    return plc.read_holding_registers(address).registers[0]


def pulse(plc, block=0):
    for level in (False, True):
        assert not plc.write_coil(block + ACKNOWLEDGE, level).isError()


def test_a_bit_stuck_at_one_clears_no_stop_after_a_restart(rig, painted, connect):
    write_site(rig, painted, "a")
    rig.watch()
    until(lambda: rig.printed(type="alarm", action="stop"))
    rig.kill("watch")
    rig.watch()
    plc = connect()
    until(plc.connect)
    assert read(plc, STOP)
    for block in (0, A, 0, A):
        assert not plc.write_coil(block + ACKNOWLEDGE, True).isError()
    assert rig.http.get("/api/events", params={"type": "acknowledged"}).json() == []
    pulse(plc)
    until(lambda: rig.printed(type="acknowledged", by="modbus"))


@pytest.mark.parametrize("panel_host", ["127.0.0.1", "127.0.0.2"])
def test_one_clients_zero_and_anothers_stuck_one_make_no_edge(station, connect, panel_host):
    plc, panel = connect(), connect(panel_host)
    pulse(plc)
    raise_stop(station, "a")
    assert read(plc, STOP)
    panel.write_coil(ACKNOWLEDGE, False)
    plc.write_coil(ACKNOWLEDGE, True)
    assert read(plc, STOP)


def test_a_client_may_connect_anew_for_each_request(station, connect):
    pulse(connect())
    raise_stop(station, "a")
    assert read(connect(), STOP)
    connect("127.0.0.2").write_coil(ACKNOWLEDGE, False)
    connect().write_coil(ACKNOWLEDGE, True)
    assert read(connect(), STOP)
    for level in (False, True):
        connect().write_coil(ACKNOWLEDGE, level)
    assert not read(connect(), STOP)


@pytest.mark.parametrize("camera", ["a", "b"])
def test_a_stop_that_came_after_the_plcs_last_look_is_kept(station, connect, camera):
    plc = connect()
    raise_stop(station, "a")
    assert read(plc, STOP)
    unseen = raise_stop(station, camera)
    assert read(connect("127.0.0.2"), STOP_COUNT) == 2
    assert read(plc, STORAGE_OK)  # which shows no stop
    pulse(plc)
    assert [stop.id for stop in station.recorder.stops.held] == [unseen]
    assert read(plc, STOP)
    pulse(plc)
    assert not read(plc, STOP)


def test_a_block_shows_and_clears_its_own_cameras_stops(station, connect):
    plc = connect()
    for camera in ("a", "a", "b"):
        raise_stop(station, camera)
    assert [read(plc, block + STOP_COUNT) for block in (0, A, B)] == [3, 2, 1]
    pulse(plc, A)
    assert [read(plc, block + STOP) for block in (0, A, B)] == [1, 0, 1]
    raise_stop(station, "since renamed")
    assert [read(plc, block + STOP_COUNT) for block in (0, A, B)] == [2, 1, 2]
    pulse(plc)
    assert not read(plc, STOP)


def test_a_panel_that_never_reads_can_acknowledge(station, connect):
    raise_stop(station, "a")
    pulse(connect())
    assert not station.recorder.stops.held


def test_only_a_change_from_zero_counts(station, connect):
    plc = connect()
    plc.write_register(ACKNOWLEDGE, 1)
    raise_stop(station, "a")
    assert read(plc, STOP)
    plc.write_register(ACKNOWLEDGE, 2)
    assert read(plc, STOP)
    plc.write_register(ACKNOWLEDGE, 0)
    plc.write_register(ACKNOWLEDGE, 0xFF00)
    assert not read(plc, STOP)


def test_a_refused_request_clears_no_stop(station, connect):
    plc = connect()
    raise_stop(station, "a")
    assert read(plc, STOP)
    plc.write_register(ACKNOWLEDGE, 0)
    past_the_map = {"read_address": 48, "read_count": 1}
    assert plc.readwrite_registers(**past_the_map, write_address=ACKNOWLEDGE, values=[1]).isError()
    assert plc.write_registers(ACKNOWLEDGE, [1, 1]).isError()
    assert read(plc, STOP)


# Each request, and the answer that the Modbus application protocol prescribes. None is an echo.
EXCHANGES = [
    ("05 0005 ff00", None),
    ("05 0005 0000", None),
    ("05 0005 0001", "85 03"),
    ("05 0000 0000", "85 02"),
    ("06 0005 00ff", None),
    ("03 0005 0001", "03 02 00ff"),
    ("01 0005 0001", "01 01 01"),
    ("06 0025 0001", "86 02"),
    ("0f 0015 0001 01 01", "0f 0015 0001"),
    ("0f 0015 0002 01 03", "8f 02"),
    ("0f 0015 0000 00", "8f 03"),
    ("10 0005 0001 02 0012", "10 0005 0001"),
    ("10 0005 0002 02 0012", "90 03"),
    ("16 0005 00f2 0025", None),
    ("04 0005 0001", "04 02 0017"),
    ("17 0005 0001 0005 0001 02 1234", "17 02 1234"),
    ("15 09 06 0004 0007 0001 06af", "95 01"),
    ("14 07 06 0004 0001 0002", "94 01"),
    ("18 0005", "98 01"),
    ("03 001f 0002", "83 02"),
    ("03 0000 007e", "83 03"),
    ("08 0000 a537", None),
    ("41 0000", "c1 01"),
]


def test_each_function_answers_as_the_protocol_says(rig, painted):
    def framed(number, text):
        body = b"\x07" + bytes.fromhex(text)
        return number.to_bytes(2) + len(body).to_bytes(4) + body

    write_site(rig, painted, "a")
    rig.watch()
    wrong = {}
    with until(lambda: socket.create_connection(("127.0.0.1", rig.ports["modbus"]), 30)) as plc:
        for number, (request, answer) in enumerate(EXCHANGES, 1):
            plc.sendall(framed(number, request))
            if (given := plc.recv(300)) != framed(number, answer or request):
                wrong[request] = given.hex(" ")
    assert not wrong


def test_idle_connections_push_out_no_plc_and_keep_none_out(station, rig):
    def is_answered(client):
        client.sendall(READ_STOP)
        return client.recv(300) == bytes.fromhex("0001 0000 0005 01 03 02 0000")

    address = ("127.0.0.1", rig.ports["modbus"])
    with socket.create_connection(address, 30) as plc:
        assert is_answered(plc)
        with idle_clients(address[1], b"", READ_STOP[:9], count=3 * modbus.MAX_CONNECTIONS):
            with socket.create_connection(address, 30) as newcomer:
                assert is_answered(newcomer)
            assert is_answered(plc)


def test_silent_and_half_sent_connections_time_out(station, rig, monkeypatch):
    monkeypatch.setattr(connections, "MAX_SILENT_SECONDS", 0.5)
    with idle_clients(rig.ports["modbus"], b"", READ_STOP[:9], count=2) as clients:
        assert [read_to_end(client) for client in clients] == [b"", b""]
