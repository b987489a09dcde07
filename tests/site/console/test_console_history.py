"""The history, on a site that logs an alarm every second or two."""

import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from beltwatch.site.console.spreadsheet import as_csv
from beltwatch.site.events import MissEvent, UncheckedEvent
from beltwatch.site.storage.journal import Entry
from support.console import camera, centre_of, click, running_site
from support.rig import until

ZONE = "Asia/Kolkata"


@pytest.fixture(scope="module")
def site(tmp_path_factory, painted):
    size = {"belt_width_mm": 1200, "belt_length_mm": 2000}
    cameras = {
        "belt": camera(painted, loop=True, **size),
        "slow": camera(painted, loop=True, max_fps=2),
    }
    folder = tmp_path_factory.mktemp("history")
    with running_site(folder, painted, cameras, rules={"default": "log"}) as rig:
        until(lambda: len(rig.printed(type="alarm", camera="belt")) >= 2)
        yield rig


@pytest.fixture
def rows(site, page):
    browser = page.context.new_cdp_session(page)
    browser.send("Emulation.setTimezoneOverride", {"timezoneId": ZONE})
    page.goto(site.url)
    expect(page.get_by_role("button", name="True").last).to_be_enabled()
    return page.locator("#events > *")


def choose(page, **filters):
    page.evaluate("document.querySelector('#filters details')?.setAttribute('open', '')")
    for name, value in filters.items():
        page.locator(f"[name={name}]").select_option(value)


def let_an_alarm_come(site, page):
    count = len(site.printed(type="alarm"))
    until(lambda: len(site.printed(type="alarm")) > count)
    for _ in range(3):  # the first may have been asked for before it
        with page.expect_response("**/api/events?*"):
            pass


def id_in(row):
    return row.locator("img").get_attribute("src").removeprefix("pictures/").removesuffix(".jpg")


def marked(site, mark):
    return {event["id"] for event in site.http.get("/api/events", params={"mark": mark}).json()}


def test_a_new_alarm_moves_no_row_under_the_pointer(site, page, rows):
    page.locator("#events").hover()
    row = rows.filter(has=page.get_by_role("button", name="True")).first
    aimed_at = id_in(row)
    place = centre_of(row.get_by_role("button", name="True"))
    page.mouse.move(*place)
    before = marked(site, "true")
    let_an_alarm_come(site, page)
    page.mouse.dblclick(*place)
    assert until(lambda: marked(site, "true") - before) == {aimed_at}

    expect(page.locator("#newest")).to_contain_text("new event")
    page.mouse.move(0, 0)
    expect(row.locator("img")).not_to_have_attribute("src", f"pictures/{aimed_at}.jpg")
    assert aimed_at in marked(site, "true")


def test_a_new_alarm_leaves_the_keyboards_focus(site, page, rows):
    row = rows.filter(has=page.get_by_role("button", name="True")).first
    row.get_by_role("button", name="True").focus()
    page.keyboard.press("Tab")
    aimed_at = id_in(rows.filter(has=page.locator(":focus")))
    before = marked(site, "false")
    let_an_alarm_come(site, page)
    expect(page.locator(":focus")).to_have_text("False")
    page.keyboard.press("Enter")
    assert until(lambda: marked(site, "false") - before) == {aimed_at}
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")


def test_a_reload_keeps_the_filters(page, rows):
    choose(page, label="wood", camera="belt")
    page.reload()
    expect(page.locator("[name=label]")).to_have_value("wood")
    expect(rows.first).to_contain_text("wood")
    expect(rows.filter(has_not_text="wood")).to_have_count(0)
    click(page, "Clear the filters")
    expect(rows.filter(has_text="iron_bar").first).to_be_attached()


def test_a_date_alone_filters_by_the_whole_local_day(site, page, rows):
    first = site.printed(type="alarm")[0]
    day = datetime.fromisoformat(first["time"]).astimezone(ZoneInfo(ZONE)).date()
    choose(page)
    page.get_by_label("To", exact=True).fill(str(day - timedelta(days=1)))
    expect(page.get_by_text("No event matches.")).to_be_visible()
    midnight = datetime.combine(day, datetime.min.time(), ZoneInfo(ZONE)).astimezone(UTC)
    assert f"until={midnight:%Y-%m-%dT%H%%3A%M}" in page.locator("#csv").get_attribute("href")
    for end in ("From", "To"):
        page.get_by_label(end, exact=True).fill(str(day))
    expect(rows.first).to_contain_text(str(day))


def test_the_csv_has_the_screens_times_and_lengths(page, rows):
    choose(page, label="iron_bar", camera="belt")
    expect(rows.filter(has_not_text="iron_bar")).to_have_count(0)
    page.locator("#events").hover()
    shown, event_id = rows.first.inner_text(), id_in(rows.first)
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    table = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert {row["label"] for row in table} == {"iron_bar"}
    [row] = [row for row in table if row["id"] == event_id]
    assert row["local_time"] in shown and row["utc_offset_hours"] == "5.5"
    assert row["time"].endswith("+00:00")
    length = int(float(row["length_mm"]) + 0.5)
    assert f"{length} mm long" in shown


def test_unchecked_belt_is_listed_beside_the_alarms(site, page, rows):
    until(lambda: site.printed(type="unchecked"))
    expect(rows.filter(has_text="belt may have passed unseen").first).to_be_attached()


def test_a_spreadsheet_runs_no_name_and_gets_a_gaps_span():
    drawn = {"xyxy": (0, 0, 9, 9), "frame_size": (64, 48), "others": []}
    miss = MissEvent(camera="a,b", label="=1+1", track="t", model="m", **drawn)
    gap = UncheckedEvent(camera="a", start="then", end="now", seconds=1.5)
    text = "".join(as_csv([Entry(miss, 2, False, "true"), Entry(gap, 1, False, None)], UTC))
    first, second = csv.DictReader(io.StringIO(text))
    assert (first["label"], first["camera"]) == ("'=1+1", "a,b")
    assert (second["start"], second["end"], second["seconds"]) == ("then", "now", "1.5")
