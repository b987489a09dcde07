"""Reporting a miss, and the marked frames that come back through `beltwatch add`."""

import zipfile

import pytest
from playwright.sync_api import expect

from beltwatch.data.store import read_camera
from support.commands import call
from support.console import BELT, camera, click, drag, running_site
from support.rig import until

FIRST, SECOND = (420, 350, 500, 400), (100, 340, 160, 400)


@pytest.fixture(scope="module")
def site(tmp_path_factory, painted):
    folder, cameras = tmp_path_factory.mktemp("misses"), {"belt": camera(painted, loop=True)}
    with running_site(folder, painted, cameras, rules={"default": "log"}) as rig:
        until(lambda: rig.printed(type="alarm", label="wood"))
        yield rig


@pytest.fixture(autouse=True)
def console(site, page):
    for miss in misses(site):
        site.http.delete(f"/api/misses/{miss['id']}")
    page.goto(site.url)


def misses(site):
    return site.http.get("/api/events", params={"type": "miss"}).json()


def start_report(page):
    click(page, "Report a miss")
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 640)


def draw(page, xyxy, label="wood"):
    drag(page, xyxy[2:], xyxy[:2])
    page.locator("#miss-label").select_option(label)


def test_no_class_is_chosen_for_the_operator(page):
    start_report(page)
    drag(page, FIRST[:2], FIRST[2:])
    assert page.locator("#miss-label").input_value() == ""
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()


def test_a_double_click_saves_once_and_the_console_says_so(site, page):
    start_report(page)
    draw(page, FIRST)
    with page.expect_request("**/miss") as sent:
        page.get_by_role("button", name="Save", exact=True).dblclick()
    expect(page.locator("dialog")).to_be_hidden()
    assert [miss["xyxy"] for miss in misses(site)] == [pytest.approx(FIRST, abs=2)], sent.value.url
    expect(page.get_by_text("Saved: wood missed on belt")).to_be_in_viewport()
    expect(page.locator("#events > *", has_text="reported as missed")).to_have_count(1)


def test_a_report_sent_again_after_a_lost_answer_is_stored_once(site, page):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/miss", lose_the_answer, times=1)
    start_report(page)
    draw(page, FIRST)
    click(page, "Save")
    expect(page.locator("dialog .error")).not_to_be_empty()
    click(page, "Save")
    expect(page.locator("dialog")).to_be_hidden()
    assert len(misses(site)) == 1


def test_a_second_console_leaves_the_first_ones_frames(site, page):
    start_report(page)
    page.locator("#when").fill("0")
    draw(page, FIRST)
    # A new polygon empties the camera's recent frames, as half a minute would.
    site.http.post("/api/cameras/belt/belt", json={"points": BELT[::-1]}).raise_for_status()
    frames = site.status()["cameras"]["belt"]["frames"]
    until(lambda: site.status()["cameras"]["belt"]["frames"] > frames + 2)
    second = page.context.browser.new_page()
    second.goto(site.url)
    start_report(second)
    click(second, "Cancel")
    with page.expect_response("**/miss") as answer:
        click(page, "Save")
    assert answer.value.ok and len(misses(site)) == 1


def test_a_miss_is_edited_and_deleted(site, page):
    start_report(page)
    draw(page, FIRST)
    click(page, "Save")
    [saved] = until(lambda: misses(site))
    frame = site.folder / f"site.state/pictures/{saved['id']}.frame.jpg"
    before = frame.read_bytes()
    page.locator("#events").hover()
    click(page, "Edit")
    expect(page.locator("#miss-label")).to_have_value("wood")
    draw(page, SECOND, "iron_bar")
    click(page, "Save")
    expect(page.locator("#events > *", has_text="as missed")).to_contain_text("iron_bar")
    [changed] = misses(site)
    assert changed["id"] == saved["id"] and changed["xyxy"] == pytest.approx(SECOND, abs=2)
    assert frame.read_bytes() == before  # or `add` would take it for another frame

    click(page, "Edit")
    click(page, "Delete")
    click(page, "Delete for good")
    expect(page.locator("#events > *", has_text="as missed")).to_have_count(0)
    assert not misses(site) and not frame.exists()


def go_to_a_frame_that_shows(page, label):
    for index in range(int(page.locator("#when").get_attribute("max")), -1, -1):
        with page.expect_response(f"**/{index}/boxes") as answer:
            page.locator("#when").fill(str(index))
        if [box["label"] for box in answer.value.json()["others"]] == [label]:
            return expect(page.get_by_label(f"{label} is real")).to_be_visible()
    pytest.fail(f"No recent frame shows {label}.")


def test_marked_frames_come_back_with_the_confirmed_boxes_and_the_belt(site, page, tmp_path):
    seen = len(site.printed(type="alarm"))
    until(lambda: len(site.printed(type="alarm")) > seen + 3)  # so that the marks lie before these
    true, false = (site.printed(type="alarm", label=name)[0] for name in ("iron_bar", "wood"))
    for alarm, mark in ((true, "true"), (false, "false")):
        site.http.post(f"/api/events/{alarm['id']}/mark", json={"mark": mark})
    start_report(page)
    go_to_a_frame_that_shows(page, "wood")
    draw(page, FIRST, "iron_bar")
    click(page, "Save, box another")
    expect(page.locator("dialog .real")).to_have_count(1)
    draw(page, SECOND, "iron_bar")
    click(page, "Save, box another")
    expect(page.locator("dialog .real")).to_have_count(2)
    go_to_a_frame_that_shows(page, "iron_bar")
    page.get_by_label("iron_bar is real").check()
    draw(page, FIRST, "wood")
    click(page, "Save")

    click(page, "Marked frames")
    expect(page.locator("dialog")).to_contain_text("3 frames with confirmed objects")
    with page.expect_download() as download:
        page.get_by_text("Export marked frames").click()
    download.value.save_as(tmp_path / "marked.zip")
    assert len(zipfile.ZipFile(tmp_path / "marked.zip").namelist()) == 2 * 4 + 1
    call(tmp_path, "beltwatch", "init", "workspace")
    call(tmp_path / "workspace", "beltwatch", "add", "belt", tmp_path / "marked.zip")

    stored = read_camera(tmp_path / "workspace/cameras/belt")
    assert sorted(map(list, stored.belt.points)) == sorted(BELT)
    assert all(record.model_labelled for record in stored.records)
    labels = sorted(sorted(box.label for box in record.frame.boxes) for record in stored.records)
    assert labels == [[], ["iron_bar"], ["iron_bar", "iron_bar"], ["iron_bar", "wood"]]
    boxes = [box.xyxy for record in stored.records for box in record.frame.boxes]
    for xyxy in (true["xyxy"], FIRST, SECOND):
        assert pytest.approx(tuple(xyxy), abs=2) in boxes
