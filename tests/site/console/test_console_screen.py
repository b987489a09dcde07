"""What the console keeps in sight, on each kind of screen and when the site is gone."""

import contextlib

import cv2
import pytest
from playwright.sync_api import expect

from beltwatch.processes.loopback import free_port
from beltwatch.vision.video import VideoWriter
from support.console import camera, click, is_in_sight, running_site
from support.painted import RED, carrying, film
from support.rig import until

LAPTOP, WALL, PHONE = (1280, 800), (1920, 1080), (360, 740)


def open_at(page, site, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(site.url)
    expect(page.locator("#banner")).to_contain_text("STOP")
    page.wait_for_selector("#events > *")


def write_large_clip(path):
    with VideoWriter(path, 10) as video:
        for frame in film(10, 100, carrying((50, 120, RED))):
            video.write(cv2.resize(frame, (1920, 1440)))
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory, painted):
    """Two of its three cameras have ended, and hold three stops. Its webhook is down."""
    folder = tmp_path_factory.mktemp("screen")
    cameras = {
        "feeder": camera(painted, loop=True, rules={"default": "log"}),
        "transfer-3": camera(painted, belt_width_mm=1200, belt_length_mm=2000),
        "crusher": camera(painted, source=write_large_clip(folder / "large.mp4")),
    }
    webhooks = [{"url": f"http://127.0.0.1:{free_port(0)}/"}]
    with running_site(folder, painted, cameras, has_broker=True, webhooks=webhooks) as rig:
        until(lambda: len(rig.printed(type="alarm", action="stop")) == 3)
        yield rig


@contextlib.contextmanager
def hanging(site):
    site.processes["watch"].suspend()
    try:
        yield
    finally:
        site.processes["watch"].resume()


def scroll_everything(page):
    page.evaluate("document.querySelectorAll('*').forEach((node) => node.scrollBy(0, 1e6))")


def test_three_cameras_and_the_history_fit_a_laptop(site, page):
    open_at(page, site, LAPTOP)
    tiles = page.locator(".camera").all()
    assert len(tiles) == 3 and all(map(is_in_sight, [*tiles, page.locator("#history")]))
    feeder = tiles[0]
    expect(feeder.locator("polygon")).to_have_attribute("points", "0,70,640,62,640,420,0,412")
    page.wait_for_selector(".camera rect", state="attached")
    expect(tiles[1]).to_contain_text("30 taken, 30 worked on, 0 skipped")


def test_twelve_cameras_fit_a_wall(painted, page, tmp_path):
    cameras = {f"conveyor-{number}": camera(painted) for number in range(1, 13)}
    cameras["conveyor-1"]["loop"] = True
    with running_site(tmp_path, painted, cameras) as wall:
        open_at(page, wall, WALL)
        tiles = page.locator(".camera").all()
        assert len(tiles) == 12 and all(map(is_in_sight, [*tiles, page.locator("#history")]))
        expect(page.locator(".camera img[src]")).to_have_count(12)
        assert min(tile.locator(".view").bounding_box()["height"] for tile in tiles) > 180


def test_the_history_fits_a_phone(site, page):
    open_at(page, site, PHONE)
    page.locator("#history summary").click()
    widths = "nodes => nodes.map((node) => node.getBoundingClientRect().right)"
    assert max(page.locator("#history *").evaluate_all(widths)) <= PHONE[0]


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_a_stop_never_scrolls_out_of_sight(site, page, size):
    open_at(page, site, size)
    scroll_everything(page)
    urgent = [page.locator("#banner"), page.get_by_role("button", name="Acknowledge").first]
    assert all(map(is_in_sight, urgent))
    click(page, "Draw belt")
    expect(page.locator("dialog")).to_contain_text("Draw the belt")
    scroll_everything(page)
    assert all(map(is_in_sight, urgent))


def test_a_dead_site_gets_advice_and_nothing_of_it_looks_well(site, page):
    open_at(page, site, LAPTOP)
    expect(page.locator("#faults")).to_contain_text("waiting")
    expect(page.locator(".chip", has_text="mqtt")).to_have_text("mqtt")
    scroll_everything(page)
    with hanging(site):
        expect(page.locator("#banner")).to_contain_text("No connection")
        assert is_in_sight(page.locator("#banner"))
        assert is_in_sight(page.get_by_text("check the network"))
        assert all("unknown" in text for text in page.locator(".chip, .state").all_text_contents())
    expect(page.locator("#banner")).to_contain_text("STOP: ")
    expect(page.get_by_text("check the network")).to_have_count(0)


def test_an_error_is_in_plain_words_in_sight_and_goes_with_its_cause(site, page):
    page.clock.install()
    open_at(page, site, PHONE)
    page.context.set_offline(True)
    expect(page.locator("#banner")).to_contain_text("No connection")
    page.get_by_role("button", name="True").last.click()
    error = page.get_by_text("The mark was not saved. The site did not answer.")
    expect(error).to_be_in_viewport(ratio=1)

    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 1)  # or it would go by its age
    page.context.set_offline(False)
    page.clock.run_for(1500)
    expect(error).to_have_count(0)
    page.clock.resume()
    expect(page.locator("#history .error")).to_be_hidden()


def test_an_alarms_picture_opens_at_the_cameras_own_size(site, page):
    open_at(page, site, WALL)
    page.locator(".held", has_text="crusher").locator("img").click()
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 1920)
    [alarm] = site.printed(type="alarm", camera="crusher")
    assert float(page.locator("dialog rect").get_attribute("x")) == alarm["xyxy"][0]
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
