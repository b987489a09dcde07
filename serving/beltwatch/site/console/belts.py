"""Drawing a camera's belt again."""

import threading
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field, FiniteFloat

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.inference.ruler import Ruler
from beltwatch.site.camera import Camera
from beltwatch.site.console.lookup import camera_named
from beltwatch.site.events import BeltEvent, timestamp
from beltwatch.site.rollout.rollouts import Rollouts
from beltwatch.site.setups import fits
from beltwatch.site.station import Station
from beltwatch.site.storage.overrides import Drawing
from beltwatch.vision.geometry import Size, size_of


class Drawn(BaseModel):
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=3, max_length=100)
    moved: bool = False
    width_mm: FiniteFloat | None = Field(None, gt=0)
    length_mm: FiniteFloat | None = Field(None, gt=0)


def _frame_size(camera: Camera) -> Size:
    if camera.snapshot.last_frame is None:
        raise HTTPException(400, "The belt can be drawn once frames arrive.")
    return size_of(camera.snapshot.last_frame.picture)


def belt_routes(station: Station, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()
    saving = threading.Lock()

    def has_moved(camera: Camera) -> bool:
        belt = camera.setup.belt
        is_reshaped = belt is not None and not fits(belt, _frame_size(camera))
        return is_reshaped or station.status().cameras[camera.name].state == "moved"

    @routes.get("/api/cameras/{name}/belt")
    def belts(name: str) -> dict[str, Any]:
        camera = camera_named(station, name)
        size = _frame_size(camera)
        setup = camera.setup
        fitting = [belt.polygon(size).tolist() for belt in setup.belts if fits(belt, size)]
        return {
            "points": fitting.pop() if setup.belt and fits(setup.belt, size) else None,
            "earlier": fitting,
            "has_moved": has_moved(camera),
            "has_size": setup.ruler is not None,
            "size_is_doubtful": setup.size_is_doubtful,
        }

    @routes.post("/api/cameras/{name}/belt")
    def draw_belt(name: str, drawn: Drawn) -> None:
        camera = camera_named(station, name)
        belt = Belt(tuple(drawn.points), _frame_size(camera))
        camera.check_belt(belt)
        with saving:
            if rollouts.is_busy:
                raise UserError("The belt cannot be drawn during a rollout.")
            if has_moved(camera) and not drawn.moved:
                raise UserError("The site has seen this camera move. Answer that it has moved.")
            size = Ruler.given(drawn.width_mm, drawn.length_mm)
            with station.storage.overrides.saving():
                camera.setup.add_drawing(Drawing(belt, timestamp(), drawn.moved, size))
            camera.use_belt(belt, camera.setup.newest_whole_model())
            station.recorder.record(BeltEvent(camera=name, points=drawn.points))

    return routes
