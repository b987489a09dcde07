"""What the console shows of the present: the status, the stops and the live pictures."""

import time
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Query

from beltwatch.inference.images import data_url, shrunk
from beltwatch.site.camera import Camera
from beltwatch.site.console.lookup import camera_named
from beltwatch.site.rollout.rollouts import Rollouts
from beltwatch.site.station import Station
from beltwatch.vision.geometry import size_of

_RATE_SECONDS = 4  # over which a camera's frames are counted
_LIVE_SIDES = (320, 1920)  # the least and the most that a live picture is sent at


def _about(camera: Camera) -> dict[str, Any]:
    snapshot = camera.snapshot
    since = time.monotonic() - _RATE_SECONDS
    recent_ms = [timing.ms for timing in snapshot.timings if timing.ended > since]
    return {
        "fps": round(len(recent_ms) / _RATE_SECONDS, 1),
        "ms": round(float(np.median(recent_ms))) if recent_ms else None,
        "frames": snapshot.frames,
        "counts": asdict(camera.counts),
        "classes": snapshot.model.detector.manifest.classes,
        "size_is_doubtful": camera.setup.size_is_doubtful,
    }


def status_routes(station: Station, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/status")
    def status() -> dict[str, Any]:
        now = station.status().to_dict()
        for name, camera in now["cameras"].items():
            camera |= _about(station.cameras[name])
        outputs = [
            {"name": courier.output.name, "waiting": len(courier.waiting), "fault": courier.fault}
            for courier in station.dispatch.couriers
        ]
        stops = [alarm.to_dict() for alarm in station.recorder.stops.held]
        rollout = rollouts.last.to_dict() if rollouts.last else None
        return now | {"outputs": outputs, "rollout": rollout, "stops": stops}

    @routes.post("/api/acknowledge")
    def acknowledge(
        camera: Annotated[str | None, Body()] = None, alarm: Annotated[str | None, Body()] = None
    ) -> None:
        station.recorder.acknowledge(camera, "http", alarm)

    @routes.get("/api/cameras/{name}/live")
    def live(name: str, side: Annotated[int, Query(gt=0, lt=2**16)] = 640) -> dict[str, Any]:
        """The picture comes with its own boxes, so that the two never drift apart."""
        last = camera_named(station, name).snapshot.last_frame
        if last is None:
            raise HTTPException(404, "No frame has arrived yet.")
        size = size_of(last.picture)
        return {
            "picture": data_url(shrunk(last.picture, int(np.clip(side, *_LIVE_SIDES)))),
            "size": size,
            "belt": last.belt.polygon(size).tolist() if last.belt else None,
            "detections": last.found.to_dicts() if last.found else [],
        }

    return routes
