"""Running sites that a module's tests share, and an operator's hands."""

import contextlib

from playwright.sync_api import expect

from support.rig import Rig, until

expect.set_options(timeout=30_000)
BELT = [[0, 70], [640, 62], [640, 420], [0, 412]]  # of the painted clip


def camera(painted, **settings):
    """Its clip plays once, unless it is told to loop."""
    return {"source": painted / "clip.mp4", "belt": painted / "belt.json"} | settings


@contextlib.contextmanager
def running_site(folder, painted, cameras, has_broker=False, **site):
    with Rig(folder) as rig:
        if has_broker:
            rig.start_broker()
            site["mqtt"] = {"host": "127.0.0.1", "port": rig.ports["mqtt"]}
        rig.write_site(model=painted / "model", cameras=cameras, **site)
        if token := site.get("http", {}).get("token"):
            rig.http.headers["Authorization"] = f"Bearer {token}"
        rig.watch()
        until(lambda: all(each["frames"] for each in rig.status()["cameras"].values()))
        yield rig


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def at(page, x, y):
    """Where a pixel of the open panel's frame lies on the page."""
    script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = page.locator("dialog svg").evaluate(script, [x, y])
    return point["x"], point["y"]


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=2)
    page.mouse.up()


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def is_in_sight(locator):
    """Whole, on the screen, and with nothing over it."""
    return locator.evaluate(
        """node => {
            const { left, top, right, bottom } = node.getBoundingClientRect();
            const fits = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
            const points = [top + 3, bottom - 3].map((y) => [(left + right) / 2, y]);
            return fits && points.every((at) => node.contains(document.elementFromPoint(...at)));
        }"""
    )
