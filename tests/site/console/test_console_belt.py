"""Drawing the belt again, and what that does to an object's millimetres."""

import numpy as np
import pytest
from playwright.sync_api import expect

from beltwatch.inference.belt import write_belt
from support.console import BELT, at, camera, click, drag, running_site
from support.rig import until

SIZE = {"belt_width_mm": 1200, "belt_length_mm": 2000}
NARROW = [[0, 110], [500, 105], [500, 380], [0, 380]]


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, painted):
    cameras = {"belt": camera(painted, loop=True, **SIZE)}
    folder = tmp_path_factory.mktemp("belt")
    with running_site(folder, painted, cameras, rules={"default": "log"}) as rig:
        until(lambda: rig.printed(type="alarm", label="iron_bar"))
        yield rig


@pytest.fixture
def site(shared_site, page):
    """With the site file's polygon and size, and the editor open."""
    if shared_site.printed(type="belt"):
        size = {"moved": True, "width_mm": 1200, "length_mm": 2000}
        shared_site.http.post("/api/cameras/belt/belt", json={"points": BELT} | size)
    page.goto(shared_site.url)
    open_editor(page)
    return shared_site


def open_editor(page):
    click(page, "Draw belt")
    expect(page.locator("dialog")).to_contain_text("Draw the belt")


def corners(page):
    numbers = page.locator("dialog polygon").get_attribute("points").split(",")
    return [[float(x), float(y)] for x, y in zip(numbers[::2], numbers[1::2], strict=True)]


def near(points):
    return [pytest.approx(point, abs=2) for point in points]


def redraw(page, points):
    click(page, "Start again")
    for point in points:
        page.mouse.click(*at(page, *point))


def save(page, answer="No"):
    page.get_by_role("radio", name=answer).check()
    click(page, "Save")
    expect(page.locator("dialog")).to_be_hidden()


def measured(site):
    """The first iron bar's millimetres for each of its pixels, along the belt and across it."""
    alarm = site.printed(type="alarm", label="iron_bar")[0]
    frame = site.folder / f"site.state/pictures/{alarm['id']}.frame.jpg"
    [found] = site.http.post("/detect", content=frame.read_bytes()).json()["detections"]
    return scale_of(found)


def scale_of(found):
    return [mm / pixels for mm, pixels in zip(found["size_mm"], found["size"], strict=True)]


def next_alarm(site):
    """But for one, whose object may have been halfway through when the belt was drawn."""
    seen = len(site.printed(type="alarm", label="iron_bar")) + 1
    return until(lambda: site.printed(type="alarm", label="iron_bar")[seen:])[0]


def test_corners_are_moved_added_and_removed_and_each_step_undone(site, page):
    drag(page, BELT[1], (600, 90))
    moved = [BELT[0], [600, 90], *BELT[2:]]
    assert corners(page) == near(moved)
    page.mouse.click(*at(page, 300, 440))
    assert corners(page) == near([*moved[:3], [300, 440], moved[3]])
    page.mouse.click(*at(page, *BELT[0]))
    page.keyboard.press("ArrowDown")
    assert corners(page)[0] == [0, 71]
    click(page, "Remove corner")
    assert corners(page) == near([*moved[1:3], [300, 440], moved[3]])
    for _ in range(3):
        click(page, "Undo")
    assert corners(page) == near(moved)
    save(page)
    assert site.printed(type="belt")[-1]["points"] == near(moved)


def test_a_saved_slip_is_undone_even_after_a_restart(site, page):
    drag(page, BELT[2], (400, 300))
    save(page)
    site.kill("watch")
    expect(page.locator("#banner")).to_contain_text("No connection")
    site.watch()
    expect(page.locator(".camera .state")).not_to_have_text("unknown")
    until(lambda: site.status()["cameras"]["belt"]["frames"])
    open_editor(page)
    assert corners(page)[2] == pytest.approx([400, 300], abs=2)
    click(page, "Previous belt")
    save(page)
    expect(page.locator(".camera polygon")).to_have_attribute("points", "0,70,640,62,640,420,0,412")


def test_a_refused_polygon_is_explained_and_stays_in_the_editor(site, page):
    drawn = len(site.printed(type="belt"))
    drag(page, BELT[1], (600, 470))
    drag(page, BELT[2], (640, 62))
    page.get_by_role("radio", name="No").check()
    click(page, "Save")
    expect(page.locator("dialog .error")).to_contain_text("crosses itself")
    assert len(corners(page)) == 4 and len(site.printed(type="belt")) == drawn
    click(page, "Undo")
    expect(page.locator("dialog .error")).to_be_hidden()


def test_a_redraw_keeps_each_objects_millimetres(site, page):
    before = measured(site)
    redraw(page, NARROW)
    if page.get_by_role("radio").count():
        page.get_by_role("radio", name="No").check()
    click(page, "Save")
    expect(page.locator("dialog")).to_be_hidden()
    assert measured(site) == pytest.approx(before, rel=0.02)
    assert scale_of(next_alarm(site)) == pytest.approx(before, rel=0.03)


def test_a_camera_that_has_moved_needs_its_size_again(site, page):
    before = measured(site)
    saving = page.get_by_role("button", name="Save")
    expect(saving).to_be_disabled()
    page.get_by_role("radio", name="Yes").check()
    expect(saving).to_be_disabled()
    unsized = site.http.post("/api/cameras/belt/belt", json={"points": NARROW, "moved": True})
    assert "give the width" in unsized.json()["error"]
    page.get_by_label("Width").fill("600")
    page.get_by_label("Length").fill("1000")
    save(page, "Yes")
    halved = pytest.approx([scale / 2 for scale in before], rel=0.03)
    assert measured(site) == halved and scale_of(next_alarm(site)) == halved


def test_a_move_that_the_site_has_seen_cannot_be_denied(rig, painted, page):
    write_belt(rig.folder / "wide.json", np.array(BELT), "", (1280, 720))
    cameras = {"belt": camera(painted, loop=True, belt="wide.json", **SIZE)}
    rig.write_site(model=painted / "model", cameras=cameras, rules={"default": "log"})
    rig.watch()
    page.goto(rig.url)
    expect(page.locator(".camera .state")).to_have_text("moved")
    expect(page.locator(".camera .reason")).to_contain_text("draw the belt again")
    denied = rig.http.post("/api/cameras/belt/belt", json={"points": BELT})
    assert denied.status_code == 400 and "has seen this camera move" in denied.text
    open_editor(page)
    expect(page.get_by_role("radio", name="No")).to_be_disabled()
    redraw(page, [[0, 100], [640, 100], [640, 400], [0, 400]])
    page.get_by_label("Width").fill("900")  # 3 mm for each pixel
    save(page, "Yes")
    expect(page.locator(".camera .state")).not_to_have_text("moved")
    assert scale_of(next_alarm(rig)) == pytest.approx([3, 3], rel=0.02)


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
    beside_the_object = [[0, 260], [640, 260], [640, 410], [0, 410]]
    assert rig.http.post("/api/cameras/a/belt", json={"points": beside_the_object}).is_success
    assert not rig.http.post("/detect", content=frame).json()["detections"]
