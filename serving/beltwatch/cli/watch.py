"""`beltwatch watch`."""

import os
import signal
import sys
import threading
from pathlib import Path

import cv2

from beltwatch.common.errors import UserError, list_of
from beltwatch.site.rollout.stages import Rollouts
from beltwatch.site.settings import load_site
from beltwatch.site.station import Station


def watch(site_file: Path) -> None:
    cv2.setNumThreads(1)  # cameras run side by side, and OpenCV's own threads would spin
    # Or a dead camera holds a lock that every other needs to connect.
    os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"
    site = load_site(site_file)
    station, stopping = Station(site), threading.Event()
    rollouts = Rollouts(station)
    for camera in station.cameras.values():
        if camera.model.disarmed:
            print(
                f"Camera {camera.name} drives no output. {camera.model.disarmed}", file=sys.stderr
            )
    if site.http:
        from beltwatch.site.console.web import make_app, serve_in_background

        url = serve_in_background(make_app(station, rollouts, site.http), site.http)
        print(f"The console is at {url}", file=sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    station.start()
    rollouts.close_interrupted()
    station.run(stopping)
    failures = [f"{c.name}: {c.failure}" for c in station.cameras.values() if c.failure]
    if failures and not site.is_live:
        raise UserError(list_of("Not every frame was checked", failures))
