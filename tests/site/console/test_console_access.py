"""Who may reach the console."""

import socket
import ssl

import httpx
from playwright.sync_api import expect

from support.commands import call
from support.console import camera, click, running_site
from support.rig import INSTALL_TOKEN, TOKEN, until


def start(rig, painted, **http):
    cameras = {"belt": camera(painted, loop=True)}
    rig.write_site(model=painted / "model", rules={"wood": "log"}, cameras=cameras, http=http)
    rig.watch()


def sign_in(page, token):
    page.get_by_label("The site's token").fill(token)
    click(page, "Open the console")


def test_two_sites_on_one_host_are_signed_in_and_out_apart(rig, painted, page, tmp_path_factory):
    start(rig, painted, token=TOKEN)
    cameras, http = {"other": camera(painted, loop=True)}, {"token": TOKEN[::-1]}
    with running_site(tmp_path_factory.mktemp("other"), painted, cameras, http=http) as other:
        page.goto(rig.url)
        sign_in(page, "wrong")
        expect(page.get_by_text("not this site's token")).to_be_visible()
        sign_in(page, TOKEN)
        expect(page.locator(".camera h2")).to_have_text("belt")
        page.goto(other.url)
        sign_in(page, TOKEN[::-1])
        expect(page.locator(".camera h2")).to_have_text("other")

        assert page.goto(rig.url).status == 200
        click(page, "Sign out")
        expect(page.get_by_label("The site's token")).to_be_visible()
        assert page.request.get(f"{rig.url}/api/status").status == 401
        assert page.goto(other.url).status == 200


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
