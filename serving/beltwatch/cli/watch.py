"""`beltwatch watch`."""

import logging
import signal
import sys
import threading
from pathlib import Path

import cv2

from beltwatch.common.errors import UserError, list_of
from beltwatch.site.log import start_log
from beltwatch.site.rollout.rollouts import Rollouts
from beltwatch.site.settings import Site, load_site
from beltwatch.site.station import Station

_log = logging.getLogger(__name__)


def watch(site_file: Path) -> None:
    cv2.setNumThreads(1)  # cameras run side by side, and OpenCV's own threads would spin
    site = load_site(site_file)
    start_log(site)
    try:
        _run(site)
    except (UserError, OSError):  # these are shown as the command's error
        _log.info("beltwatch ended with an error.", exc_info=True)
        raise
    except Exception:
        _log.exception("beltwatch crashed.")
        raise


def _run(site: Site) -> None:
    station = Station(site)
    rollouts = Rollouts(station)
    for name, camera in station.cameras.items():
        if reason := camera.snapshot.model.disarmed:
            _log.warning("Camera %s drives no output. %s", name, reason)
    if site.http:
        from beltwatch.site.console.server import serve_in_background
        from beltwatch.site.console.web import make_app

        url = serve_in_background(make_app(station, rollouts, site.http), site.http)
        print(f"The console is at {url}", file=sys.stderr)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    station.start()
    rollouts.close_interrupted()
    station.run(stopping)
    snapshots = {name: camera.snapshot for name, camera in station.cameras.items()}
    failures = [f"{name}: {last.failure}" for name, last in snapshots.items() if last.failures]
    if failures and not site.is_live:
        raise UserError(list_of("Not every frame was checked", failures))
