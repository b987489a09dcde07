"""Idle, half-sent and slow connections to the console and to `beltwatch serve`."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import threading

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from pymodbus.client import ModbusTcpClient
from starlette.requests import ClientDisconnect

from beltwatch.inference.images import to_jpeg
from beltwatch.service import connections, http_server
from support.pictures import picture
from support.rig import until
from support.sockets import idle_clients, limit_files, read_to_end

HALF_HEAD = b"GET /livez HTTP/1.1\r\nHo"


def half_body(path):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: 99\r\n\r\n{{".encode()


def test_1100_idle_connections_cost_a_site_nothing(rig, painted):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    modbus = {"port": rig.ports["modbus"]}
    rig.write_site(model=painted / "model", cameras={"a": camera}, modbus=modbus)
    limit_files(rig.watch())
    until(lambda: rig.printed(type="alarm"))
    with (
        idle_clients(rig.ports["http"], b"", HALF_HEAD, half_body("/login")),
        idle_clients(rig.ports["modbus"], b"", b"\x00\x01\x00"),
        ModbusTcpClient("127.0.0.1", port=rig.ports["modbus"], timeout=10) as plc,
    ):
        assert not plc.read_coils(0).isError()
        before = len(rig.printed(type="alarm"))
        alarm = until(lambda: rig.printed(type="alarm")[before:])[0]
        assert rig.http.get(f"/{alarm['picture']}").is_success
        assert alarm["id"] in rig.http.get("/api/events").text
        assert rig.status()["storage_ok"]
    assert rig.http.get("/livez").is_success
    log = (rig.folder / "site.state/beltwatch.log").read_text()
    assert "HTTP: over 256 connections" in log and "Traceback" not in log and len(log) < 5000


def test_1100_idle_connections_keep_no_frame_from_the_service(rig, painted):
    port = rig.ports["http"]
    process = rig.start("serve", "beltwatch", "serve", painted / "model", "--port", port)
    until(lambda: rig.http.get("/readyz").is_success)
    limit_files(process)
    frame = to_jpeg(picture(0, (640, 480)))
    with idle_clients(port, half_body("/detect"), *[b"", HALF_HEAD] * 8):
        assert httpx.post(
            f"{rig.url}/detect", content=frame, timeout=20, trust_env=False
        ).is_success
    process.terminate()
    process.wait(60)
    said = (rig.folder / "serve.out").read_text() + (rig.folder / "serve.err").read_text()
    assert "over 256 connections" in said and "Traceback" not in said and len(said) < 5000


@pytest.fixture
def serve(monkeypatch):
    """A small app, on a server with little patience."""
    monkeypatch.setattr(connections, "MAX_SILENT_SECONDS", 1)
    app = FastAPI()

    @app.post("/upload")
    async def upload(request: Request):
        with contextlib.suppress(ClientDisconnect):
            return len(await request.body())

    @app.get("/slow")
    async def slow():
        start.working.set()
        await asyncio.to_thread(start.may_answer.wait)
        return "done"

    @app.get("/endless")
    def endless():
        return StreamingResponse(iter(lambda: bytes(2**16), None))

    with contextlib.ExitStack() as stack:

        def start(**tls):
            listening = connections.listen("127.0.0.1", 0, "port")
            start.server = http_server.HttpServer(uvicorn.Config(app, log_config=None, **tls))
            thread = threading.Thread(target=start.server.run, args=[[listening]], daemon=True)
            thread.start()
            stack.callback(thread.join, 30)
            stack.callback(setattr, start.server, "should_exit", True)
            stack.callback(start.may_answer.set)
            return listening.getsockname()[1]

        start.working = threading.Event()
        start.may_answer = threading.Event()
        yield start


def test_a_silent_client_is_dropped_but_not_one_that_waits_for_its_answer(serve):
    port = serve()
    slow = b"GET /slow HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
    with idle_clients(port, slow, count=1) as [patient]:
        assert serve.working.wait(60)
        with idle_clients(port, b"", HALF_HEAD, half_body("/upload"), count=3) as clients:
            assert [read_to_end(client) for client in clients] == [b""] * 3
        serve.may_answer.set()
        assert read_to_end(patient).endswith(b'"done"')


def test_a_head_that_trickles_in_is_dropped(serve):
    with idle_clients(serve(), HALF_HEAD, count=1) as [client]:

        def is_dropped():
            try:
                client.sendall(b"o")
            except ConnectionError:
                return True

        until(is_dropped, 30)


def test_a_client_that_reads_no_answer_is_dropped(serve):
    with idle_clients(serve(), b"GET /endless HTTP/1.1\r\nHost: a\r\n\r\n", count=1) as [client]:
        assert client.recv(12) == b"HTTP/1.1 200"
        until(lambda: not serve.server.server_state.connections, 30)


def test_a_client_that_is_being_served_keeps_its_place(serve, monkeypatch):
    monkeypatch.setattr(http_server, "MAX_CONNECTIONS", 1)
    port = serve()
    with idle_clients(port, b"GET /slow HTTP/1.1\r\nHost: a\r\n\r\n", count=1) as [first]:
        assert serve.working.wait(60)
        with socket.create_connection(("127.0.0.1", port), 30) as second:
            assert read_to_end(second) == b""
        serve.may_answer.set()
        assert first.recv(12) == b"HTTP/1.1 200"


def test_an_unfinished_tls_handshake_is_dropped(serve, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=site"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, *names, "-out", certificate, "-keyout", key], check=True)
    port = serve(ssl_certfile=certificate, ssl_keyfile=key)
    with idle_clients(port, b"", b"\x16\x03\x01\x02\x00", count=2) as clients:
        for client in clients:
            client.settimeout(30)  # asyncio's own limit is 60
            assert read_to_end(client) == b""
    trusting = ssl.create_default_context(cafile=certificate)
    url = f"https://127.0.0.1:{port}/upload"
    assert httpx.post(url, content=b"abc", verify=trusting, trust_env=False).json() == 3
