"""The console in Chromium, and who may reach it."""

import csv
import io
import socket
import ssl

import httpx
import pytest
from playwright.sync_api import expect

from beltwatch.config.schema import Split
from beltwatch.data.ingest import ingest
from beltwatch.data.scan import scan
from beltwatch.data.store import add_frames
from beltwatch.site.console.exports import as_csv
from beltwatch.site.events import MissEvent
from beltwatch.site.storage.journal import Entry
from support.commands import call
from support.rig import INSTALL_TOKEN, TOKEN, until

expect.set_options(timeout=60_000)


def start(rig, painted, **http):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    rig.write_site(
        model=painted / "model", rules={"wood": "log"}, cameras={"belt": camera}, http=http
    )
    rig.watch()


def at(page, x, y):
    """Where a pixel of the frame lies on the page."""
    script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = page.locator("dialog svg").evaluate(script, [x, y])
    return point["x"], point["y"]


def test_an_operators_shift(rig, painted, page, simulated):
    start(rig, painted, token=TOKEN)
    rig.http.headers["Authorization"] = f"Bearer {TOKEN}"
    page.goto(rig.url)
    for token in ("wrong", TOKEN):
        page.get_by_label("The site's token").fill(token)
        page.get_by_role("button").click()
        expect(
            page.get_by_text("not this site's token" if token == "wrong" else "STOP: belt")
        ).to_be_visible()
    expect(page.locator(".camera polygon")).to_have_attribute("points", "0,70,640,62,640,420,0,412")
    page.wait_for_selector(".camera rect", state="attached")
    assert page.evaluate("document.querySelector('.camera img').naturalWidth") == 640

    def acknowledge():  # a newer stop may arrive under the click
        page.get_by_role("button", name="Acknowledge").click()
        return rig.printed(type="acknowledged")

    until(acknowledge)
    for label, mark in (("iron_bar", "True"), ("wood", "False")):
        page.locator("[name=label]").select_option(label)
        expect(page.locator("#events b").first).to_have_text(label)
        expect(page.locator("#events b", has_not_text=label)).to_have_count(0)
        page.get_by_role("button", name=mark).last.click()
        expect(page.get_by_role("button", name=mark, pressed=True)).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert {row["label"] for row in rows} == {"wood"} and rows[-1]["mark"] == "false"

    page.get_by_role("button", name="Report a miss").click()
    page.locator("#when").fill("1")
    page.locator("#miss-label").select_option("wood")
    page.mouse.move(*at(page, 500, 400))
    page.mouse.down()
    page.mouse.move(*at(page, 420, 350))
    page.mouse.up()
    page.get_by_role("button", name="Save").click()
    assert until(lambda: rig.printed(type="miss"))[0]["xyxy"] == pytest.approx(
        [420, 350, 500, 400], abs=2
    )

    with page.expect_download() as download:
        page.get_by_text("Export marked frames").click()
    download.value.save_as(rig.folder / "marked.zip")
    marked, cameras = scan(rig.folder / "marked.zip"), rig.folder / "cameras"
    assert sorted(len(frame.boxes) for frame in marked.frames)[:2] == [0, 1]
    for source in (scan(simulated / "night"), marked):
        add_frames(cameras, "belt", source, None, Split())
    (cameras / "belt.dvc").touch()
    names = {frame.path.name for frame in marked.frames}
    counts = {
        split: sum(f.name in names for f in s.frames)
        for split, s in ingest(cameras, ["belt"]).items()
    }
    assert counts == {"train": 3, "val": 0, "test": 0}

    page.get_by_role("button", name="Draw belt").click()
    expect(page.locator("dialog")).to_contain_text("Draw the belt")
    corners = [(10, 90), (630, 90), (630, 400), (10, 400)]
    for corner in corners:
        page.mouse.click(*at(page, *corner))
    page.get_by_role("button", name="Save").click()
    drawn = until(lambda: rig.printed(type="belt"))[0]["points"]
    assert drawn == [pytest.approx(corner, abs=2) for corner in corners]

    rig.kill("watch")
    expect(page.locator("#banner")).to_contain_text("No connection")
    expect(page.locator(".camera .state")).to_contain_text("unknown")
    rig.watch()
    expect(page.locator(".camera polygon")).to_have_attribute(
        "points", ",".join(f"{n:g}" for p in drawn for n in p)
    )


def test_a_camera_that_gets_no_frames_still_takes_a_drawn_belt(rig, painted):
    rig.start_rtsp_server()
    source = rig.stream("a", painted / "h264.mp4")
    camera = {"source": source, "belt": painted / "belt.json", "timeout_seconds": 2}
    rig.write_site(model=painted / "model", cameras={"a": camera})
    rig.watch()
    [alarm, *_] = until(lambda: rig.printed(type="alarm"))
    until(lambda: rig.status()["healthy"])
    rig.kill("a")
    until(lambda: rig.status()["cameras"]["a"]["state"] == "offline")
    frame = (rig.folder / f"site.state/pictures/{alarm['id']}.frame.jpg").read_bytes()
    assert rig.http.post("/detect", content=frame).json()["detections"]
    above_the_load = [[0, 0], [640, 0], [640, 50], [0, 50]]
    assert rig.http.post("/api/cameras/a/belt", json={"points": above_the_load}).is_success
    assert not rig.http.post("/detect", content=frame).json()["detections"]


def test_a_spreadsheet_runs_no_name():
    drawn = {"xyxy": (0, 0, 9, 9), "frame_size": (64, 48), "others": []}
    miss = MissEvent(camera="a,b", label="=1+1", track="t", model="m", **drawn)
    [row] = csv.DictReader(as_csv([[Entry(miss, 1, False, "true")]]))
    assert (row["label"], row["camera"]) == ("'=1+1", "a,b")


def test_a_page_from_elsewhere_cannot_drive_a_loopback_site(rig, painted, page):
    start(rig, painted)
    until(lambda: rig.status()["stop"])
    rig.start("elsewhere", "python", "-m", "http.server", "--bind", "127.0.0.1", rig.ports["rtsp"])
    until(lambda: socket.create_connection(("127.0.0.1", rig.ports["rtsp"])).close() or True)
    page.goto(f"http://127.0.0.1:{rig.ports['rtsp']}/")
    with page.expect_response("**/api/acknowledge") as answer:
        page.evaluate(
            "url => fetch(url, {method: 'POST', mode: 'no-cors'})", f"{rig.url}/api/acknowledge"
        )
    assert answer.value.status == 403
    assert rig.http.post("/api/acknowledge", headers={"Host": "rebound.example"}).status_code == 403
    assert not rig.printed(type="acknowledged")
    assert rig.http.post("/api/acknowledge").status_code == 200
    until(lambda: rig.printed(type="acknowledged"))
    frame = (rig.folder / "site.state" / rig.printed(type="alarm")[0]["picture"]).with_suffix(
        ".frame.jpg"
    )
    assert rig.http.post("/detect", content=frame.read_bytes()).json()["detections"]
    assert rig.http.post("/api/cameras/belt/belt", json={"points": [[0, 0]] * 3}).status_code == 400


def test_each_token_opens_only_its_own_door_over_tls(rig, painted):
    subject = ["-subj", "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1"]
    call(
        rig.folder,
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key.pem",
        "-out",
        "cert.pem",
        *subject,
    )
    start(rig, painted, token=TOKEN, certificate="cert.pem", key="key.pem")
    tls = ssl.create_default_context(cafile=rig.folder / "cert.pem")
    http = httpx.Client(base_url=rig.url.replace("http", "https"), verify=tls, trust_env=False)
    doors = {
        "/": TOKEN,
        "/api/status": TOKEN,
        "/api/events.csv": TOKEN,
        "/releases/receipt": INSTALL_TOKEN,
    }
    for path, right in doors.items():
        for token in ("none", TOKEN, INSTALL_TOKEN):
            status = http.get(path, headers={"Authorization": f"Bearer {token}"}).status_code
            assert status == (200 if token == right else 401)
    assert http.post("/detect", content=b"x").status_code == 401
    assert "nothing to undo" in call(
        rig.folder, "beltwatch", "rollback", "--site", "site.yaml", status=1
    )
    output = call(
        rig.folder, "beltwatch", "serve", painted / "model", "--host", "0.0.0.0", status=1
    )
    assert "Set BELTWATCH_TOKEN" in output
