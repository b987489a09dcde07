"""A click releases one stop: the one that the operator was looking at."""

import pytest
from playwright.sync_api import expect

from support.console import camera, centre_of, running_site
from support.rig import until


@pytest.fixture(scope="module")
def site(tmp_path_factory, painted):
    """Three cameras have ended, each with two objects that stop the belt."""
    cameras = {name: camera(painted) for name in "abc"}
    cameras["idle"] = camera(painted, loop=True, max_fps=2, rules={"default": "log"})
    with running_site(tmp_path_factory.mktemp("stops"), painted, cameras) as rig:
        until(lambda: len(rig.printed(type="alarm", action="stop")) == 6)
        yield rig


def held(site):
    return [stop["id"] for stop in site.status()["stops"]]


@pytest.fixture
def buttons(site, page):
    page.goto(site.url)
    buttons = page.get_by_role("button", name="Acknowledge")
    expect(buttons.first).to_be_enabled()
    return buttons


def test_each_object_has_a_card_that_releases_only_its_own_stop(site, page, buttons):
    released = {event["alarm"] for event in site.printed(type="acknowledged")}
    stops = [a for a in site.printed(type="alarm", action="stop") if a["id"] not in released]
    assert buttons.count() == len(stops)
    last = stops[-1]
    card = page.locator(".held", has_text=last["label"]).filter(has_text=f"· {last['camera']}")
    card.get_by_role("button").click()
    expect(buttons).to_have_count(len(stops) - 1)
    assert held(site) == [stop["id"] for stop in stops[:-1]]
    assert site.status()["cameras"][last["camera"]]["stop"]


def test_a_double_click_does_not_reach_the_card_that_slides_under_it(site, page, buttons):
    before = held(site)
    page.mouse.move(*centre_of(buttons.first))
    page.mouse.down()
    page.mouse.up()
    expect(buttons).to_have_count(len(before) - 1)
    expect(buttons.first).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    with page.expect_response("**/api/status"):
        pass
    assert held(site) == before[1:]


def test_a_card_that_has_just_moved_takes_no_click(site, page, buttons):
    before = held(site)
    click_as_it_moves = """() => new MutationObserver((_, observer) => {
        observer.disconnect();
        document.querySelector(".held button").click();
    }).observe(document.querySelector("#stops"), { childList: true })"""
    page.evaluate(f"void ({click_as_it_moves})()")
    site.http.post("/api/acknowledge", json={"alarm": before[0]})  # as from another console
    expect(buttons).not_to_have_count(len(before))
    expect(buttons.first).to_be_enabled()
    assert held(site) == before[1:]


def test_a_damaged_store_is_explained_and_its_precaution_released(rig, painted, page):
    cameras = {"belt": camera(painted, loop=True, rules={"default": "log"})}
    rig.write_site(model=painted / "model", cameras=cameras)
    (rig.folder / "site.state/pictures").mkdir(parents=True)
    (rig.folder / "site.state/events.db").write_bytes(b"damaged" * 1000)
    rig.watch()
    page.goto(rig.url)
    expect(page.locator("#faults")).to_contain_text("events.db was damaged")
    expect(page.locator("#banner")).to_contain_text("STOP: whole site")
    [precaution] = rig.status()["stops"]
    expect(page.locator(".held")).to_contain_text(precaution["text"])
    page.get_by_role("button", name="Acknowledge").click()
    until(lambda: not rig.status()["stop"])
