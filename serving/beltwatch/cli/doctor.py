"""`beltwatch doctor`. A check returns what it found, or raises what to fix."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from beltwatch.cli.arguments import workspace_feature
from beltwatch.common.errors import UserError, without_passwords
from beltwatch.monitoring.health import OK
from beltwatch.monitoring.monitor import Monitor
from beltwatch.site.outputs.broker import BLIND_TO_REFUSALS, connect, new_client_id, port_of
from beltwatch.site.outputs.courier import NotDeliveredError
from beltwatch.site.settings import Mqtt, load_site
from beltwatch.site.setups import Setup
from beltwatch.site.storage.checkup import check_folder
from beltwatch.site.storage.overrides import Overrides

Checks = Iterator[tuple[str, Callable[[], str]]]
_LEAST_FREE_BYTES = 2 * 10**9
_SAMPLE_SECONDS = 4.5


def doctor(site_file: Path | None) -> None:
    wanted_for = "Without a site file, this command"
    checks = _site_checks(site_file) if site_file else workspace_feature("checks", wanted_for)()
    faults = 0
    with ThreadPoolExecutor(16) as pool:  # dead servers and cameras wait out their time together
        for title, result in [(title, pool.submit(check)) for title, check in checks]:
            try:
                mark, text = "ok ", result.result()
            except (UserError, OSError) as error:
                mark, text, faults = "FIX", str(error), faults + 1
            print(
                f"{mark}  {title}: {without_passwords(text)}".replace("\n", "\n     "), flush=True
            )
    if faults:
        raise UserError(f"{faults} to fix; see above.")


def check_disk(folder: Path) -> str:
    free = shutil.disk_usage(next(f for f in [folder, *folder.parents] if f.exists())).free
    if free < _LEAST_FREE_BYTES:
        raise UserError(f"only {free / 1e9:.1f} GB is free at {folder}. Make room.")
    return f"{free / 1e9:.0f} GB free"


def _site_checks(site_file: Path) -> Checks:
    site = load_site(site_file)
    yield "disk", partial(check_disk, site.folder)
    yield "storage", partial(check_folder, site.folder)
    overrides = Overrides(site.folder, only_reads=True)
    for name, camera in site.cameras.items():
        setup = cache(partial(Setup, name, camera, site.folder, overrides))
        yield f"model of {name}", partial(_model, setup)
        yield f"camera {name}", partial(_camera, setup)
    if site.mqtt:
        yield "MQTT broker", partial(_broker, site.mqtt)


def _model(set_up: Callable[[], Setup]) -> str:
    setup = set_up()
    model = setup.newest_whole_model()
    if model.disarmed:
        raise UserError(model.disarmed)
    return f"{model.id} on {setup.settings.provider}; licence: {model.detector.manifest.licence}"


def _camera(set_up: Callable[[], Setup]) -> str:
    """As `watch` would judge its first seconds, with what was drawn or rolled out at the site."""
    setup = set_up()
    camera, belt = setup.settings, setup.belt
    background = setup.newest_whole_model().detector.background
    frames = camera.live_source().sample(seconds=max(_SAMPLE_SECONDS, camera.frozen_seconds + 1))
    monitor = Monitor(belt, frozen_seconds=camera.frozen_seconds, background=background)
    width, height = frames[0].size
    while frames:  # each holds its picture once it has been looked at
        outcome = monitor.process(frames.pop(0))
    if outcome.condition and outcome.condition != OK:
        raise UserError(f"it is {outcome.condition.state}: {outcome.condition.reason}")
    if ruler := setup.ruler:
        view = outcome.observation.view
        ruler.matrix(view.belt.polygon(view.size), view.size, view.belt.direction)
    polygon = "with a belt polygon" if belt else "all of it taken as belt"
    running = "the belt runs" if monitor.memory.speed else "no travel was seen"
    return f"{width}x{height}, {polygon}; {running}"


def _broker(mqtt: Mqtt) -> str:
    """It publishes nothing, since subscribers would act on it."""
    address = f"{mqtt.host}:{port_of(mqtt)}"
    try:
        session = connect(mqtt, new_client_id())
    except NotDeliveredError as error:
        raise UserError(f"{address}: {error}. Check the broker, and `mqtt`.") from None
    session.close()
    if session.reports_refusals:
        return f"{address} accepts the login, with MQTT 5"
    return f"{address} accepts the login. {BLIND_TO_REFUSALS}"
