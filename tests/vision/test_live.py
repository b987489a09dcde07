import contextlib
import select
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import numpy as np
import pytest

from beltwatch.common.errors import UserError
from beltwatch.inference.images import to_jpeg
from beltwatch.processes.loopback import free_port
from beltwatch.site.settings import load_site
from beltwatch.vision import backlog, live
from beltwatch.vision.live import LiveSource
from beltwatch.vision.video import VideoFile
from support.numbered import number_in, numbered, write_numbered
from support.rig import CAMERA_PASSWORD, Rig, until

RATE, LAP = 25, 1000
PATIENT = 60  # a timeout that no slow machine reaches
ALL = 1000  # frames a second


def certificate(folder, name):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command = ["openssl", "req", "-x509", *key, *names, *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("live")) as rig:
        rig.ca, rig.other_ca = certificate(rig.folder, "camera"), certificate(rig.folder, "other")
        rig.ports["rtsps"] = free_port(0)
        rig.start_rtsp_server(
            rtspEncryption="optional",
            rtspsAddress=f"127.0.0.1:{rig.ports['rtsps']}",
            rtspServerCert="camera.pem",
            rtspServerKey="camera.key",
        )
        rig.stream("belt", write_numbered(rig.folder / "belt.mp4", LAP, RATE))

        def is_published():
            with contextlib.suppress(UserError):
                return LiveSource(address(rig.ports["rtsp"]), PATIENT, ALL).sample(0)

        until(is_published)
        yield rig


def address(port, scheme="rtsp", password=CAMERA_PASSWORD, path="belt", host="127.0.0.1"):
    return f"{scheme}://viewer:{password}@{host}:{port}/{path}"


def fault_of(address, timeout=PATIENT, ca=None):
    with pytest.raises(UserError) as raised:
        LiveSource(address, timeout, ALL, ca).sample(0)
    assert CAMERA_PASSWORD not in str(raised.value) and "127.0.0.1" not in str(raised.value)
    return str(raised.value)


def steps(frames):
    """From each frame to the next, by the numbers in their pictures."""
    return np.diff([number_in(frame.picture) for frame in frames]) % LAP


class Proxy(contextlib.AbstractContextManager):
    """A network between a camera and its viewer, which can stall or break."""

    def __init__(self, camera_port):
        self.flowing, self.breaking = threading.Event(), threading.Event()
        self.flowing.set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = address(self.listener.getsockname()[1])
        threading.Thread(target=self.serve, args=[camera_port], daemon=True).start()

    def __exit__(self, *_):
        self.breaking.set()
        self.flowing.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def stall(self, seconds):
        self.flowing.clear()
        threading.Timer(seconds, self.flowing.set).start()

    def serve(self, camera_port):
        with contextlib.suppress(OSError):
            while True:
                viewer, _ = self.listener.accept()
                with viewer, socket.create_connection(("127.0.0.1", camera_port)) as camera:
                    self.relay({viewer: camera, camera: viewer})

    def relay(self, peers):
        with contextlib.suppress(OSError):
            while self.flowing.wait() and not self.breaking.is_set():
                for ready in select.select(list(peers), [], [], 0.05)[0]:
                    if not (content := ready.recv(65536)):
                        return
                    peers[ready].sendall(content)


def test_the_burst_after_a_stall_is_worked_through(rig):
    with Proxy(rig.ports["rtsp"]) as proxy:
        source = LiveSource(proxy.address, PATIENT, RATE / 2)
        stream = iter(source)
        frames = list(islice(stream, 3))[1:]
        proxy.stall(4)
        frames += islice(stream, 60)
        source.close()
    assert set(steps(frames)) == {2}
    assert np.diff([frame.number for frame in frames]).tolist() == steps(frames).tolist()
    assert np.diff([frame.seconds for frame in frames]) == pytest.approx(2 / RATE, abs=0.005)
    assert max(frame.delay for frame in frames) > 2
    assert (source.skipped, source.damaged) == (frames[-1].number + 1 - 63, 0)


def test_a_broken_connection_says_why_and_leaves_a_gap(rig):
    with Proxy(rig.ports["rtsp"]) as proxy:
        source = LiveSource(proxy.address, PATIENT, ALL)
        stream = iter(source)
        frames = list(islice(stream, 5))
        proxy.breaking.set()
        until(lambda: "hangs up" in source.fault)
        time.sleep(1)
        proxy.breaking.clear()
        while frames[-1].source_seconds >= frames[-2].source_seconds:
            frames.append(next(stream))
        assert source.fault == ""
        source.close()
    before, after = frames[-2:]
    assert after.seconds - before.seconds > 1 and after.number > before.number
    assert not after.is_damaged and source.damaged == 0


def test_a_stall_past_the_timeout_ends_the_connection(rig):
    with Proxy(rig.ports["rtsp"]) as proxy:
        source = LiveSource(proxy.address, 2, ALL)
        stream = iter(source)
        next(stream)
        proxy.flowing.clear()
        assert "has stopped sending" in until(lambda: source.fault)
        source.close()


def test_a_connection_that_has_fallen_far_behind_is_made_anew(rig, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_WAIT", 1 - PATIENT)  # so 1 s is too late
    monkeypatch.setattr(live._Thinning, "wants", lambda *_: True)
    with Proxy(rig.ports["rtsp"]) as proxy:
        source = LiveSource(proxy.address, PATIENT, ALL)
        stream = iter(source)
        frames = list(islice(stream, 5))
        proxy.stall(2)
        while frames[-1].source_seconds > 0:
            frames.append(next(stream))
            assert len(frames) < LAP
        source.close()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": f"{CAMERA_PASSWORD}8"}, "refuses the user name or password"),
        ({"path": "other"}, "no stream at that path"),
        ({"scheme": "rtsps"}, "does not answer"),
        ({"scheme": "http"}, "sends no video"),
    ],
)
def test_a_wrong_address_is_explained(rig, capfd, change, cause):
    timeout = 2 if change.get("scheme") == "rtsps" else PATIENT
    assert cause in fault_of(address(rig.ports["rtsp"], **change), timeout)
    assert capfd.readouterr().err == ""


def test_ca_is_verified(rig, monkeypatch):
    secure = address(rig.ports["rtsps"], "rtsps")
    assert LiveSource(secure, PATIENT, ALL, rig.ca).sample(0)[0].size == (160, 48)
    assert "certificate is not trusted" in fault_of(secure, ca=rig.other_ca)
    assert "certificate is not trusted" in fault_of(secure)
    by_another_name = address(rig.ports["rtsps"], "rtsps", host="localhost")
    assert "mismatch" in fault_of(by_another_name, ca=rig.ca)
    monkeypatch.setenv("SSL_CERT_FILE", str(rig.ca))  # as the system's own authorities
    assert LiveSource(secure, PATIENT, ALL).sample(0)


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
def test_a_closed_port_and_a_silent_one_are_told_apart(scheme):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        dead = address(port.getsockname()[1], scheme)
        assert "connection was refused" in fault_of(dead)
        port.listen()
        assert "does not answer" in fault_of(dead, timeout=0.3)


def test_a_missing_usb_camera_is_explained():
    assert "no such USB camera" in fault_of("/dev/video-unplugged")


def test_a_dead_camera_holds_up_neither_the_others_nor_its_own_closing(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        dead = LiveSource(address(silent.getsockname()[1]), 3600, ALL)
        watching = threading.Thread(target=list, args=[dead], daemon=True)
        watching.start()
        with silent.accept()[0]:
            assert LiveSource(address(rig.ports["rtsp"]), PATIENT, ALL).sample(0)
            dead.close()
            watching.join(PATIENT)
            assert not watching.is_alive() and dead.fault == ""


class MotionJpeg(BaseHTTPRequestHandler):
    """Five pictures a second, without timestamps. FFmpeg takes them for 25."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        with contextlib.suppress(OSError):
            for number in range(LAP):
                jpeg = to_jpeg(numbered(number))
                head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.2)

    def log_message(self, *_):
        pass


def test_motion_jpeg_over_https_is_timed_by_arrival(tmp_path):
    ca, tls = certificate(tmp_path, "camera"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ca, ca.with_suffix(".key"))
    with ThreadingHTTPServer(("127.0.0.1", 0), MotionJpeg) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        secure = address(server.server_port, "https")
        frames = LiveSource(secure, PATIENT, ALL, ca).sample(1.5)
        assert "not trusted" in fault_of(secure, ca=certificate(tmp_path, "other"))
        server.shutdown()
    assert [number_in(frame.picture) for frame in frames] == [frame.number for frame in frames]
    arrivals = [frame.arrived - frames[0].arrived for frame in frames]
    assert [frame.seconds for frame in frames] == pytest.approx(arrivals, abs=0.05)


@pytest.mark.parametrize("name", ["a.mp4", "b-frames.mp4", "raw.h264"])
def test_a_looped_file_runs_on_without_a_seam(tmp_path, name):
    path = write_numbered(tmp_path / "a.mp4", 10, 50)
    if name != path.name:
        subprocess.run(["ffmpeg", "-v", "error", "-i", path, tmp_path / name], check=True)
    source = LiveSource(str(tmp_path / name), PATIENT, ALL)
    frames = list(islice(source, 25))
    assert [number_in(frame.picture) for frame in frames] == [f.number % 10 for f in frames]
    assert [f.seconds for f in frames] == pytest.approx([f.number / 50 for f in frames])
    assert [f.source_seconds for f in frames] == pytest.approx([f.number % 10 / 50 for f in frames])
    assert (frames[-1].number, source.skipped, source.damaged) == (24, 0, 0)


def test_a_consumer_that_hangs_skips_to_a_key_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "LONGEST_WAIT", 0.5)
    source = LiveSource(str(write_numbered(tmp_path / "a.mp4", LAP, RATE)), PATIENT, ALL)
    stream = iter(source)
    next(stream)
    until(lambda: source.skipped)  # though nobody takes any
    frame = next(stream)
    source.close()
    assert frame.number > 0 and frame.number % (2 * RATE) == 0
    assert (number_in(frame.picture), frame.seconds) == (frame.number % LAP, frame.number / RATE)
    assert not frame.is_damaged and source.damaged == 0


@pytest.mark.parametrize("work", [0.01, 0.1, 0.5, 2])
def test_a_slow_consumer_gets_evenly_spread_frames_and_stays_near_the_present(work):
    thinning, now, taken = live._Thinning(12.5), 0.0, []
    for seconds in np.arange(60 * RATE) / RATE:
        now = max(now, seconds) + 0.004  # decoding
        if thinning.wants(seconds, now - seconds):
            taken.append((seconds, now - seconds))
            now += work
            thinning.work.append(work)
    seconds, delays = np.transpose([each for each in taken if each[0] > 30])
    assert np.diff(seconds).max() <= max(0.08, 1.2 * work) + 1 / RATE
    assert np.diff(seconds).mean() >= 0.0799 and delays.max() < 0.5


def test_a_sample_of_a_file_is_thinned_like_a_cameras(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 100, RATE)
    assert [f.number for f in LiveSource(str(path), PATIENT, 5).sample(1)] == list(range(0, 26, 5))
    assert len(LiveSource(str(path), PATIENT, ALL).sample(60)) == len(list(VideoFile(path)))


@pytest.mark.parametrize(
    ("camera", "fault"),
    [
        ("source: 0, size: 1280x720", None),
        ("source: 'rtsps://camera/x', ca: camera.pem", None),
        ("source: 0, size: large", "such as 1280x720"),
        ("source: 'rtsp://camera/x', size: 1280x720", "is for a USB camera"),
        ("source: 'rtsp://camera/x', ca: camera.pem", "no other is encrypted"),
        ("source: 'rtsps://camera/x', ca: camera.key", "cannot be read as a PEM certificate"),
    ],
)
def test_ca_and_size_in_a_site_file(tmp_path, camera, fault):
    ca = certificate(tmp_path, "camera")
    (tmp_path / "site.yaml").write_text(f"model: .\ncameras: {{a: {{{camera}}}}}")
    if fault:
        with pytest.raises(UserError, match=fault):
            load_site(tmp_path / "site.yaml")
    else:
        settings = load_site(tmp_path / "site.yaml").cameras["a"]
        assert (settings.ca, settings.size) in [(ca, None), (None, (1280, 720))]
