"""The HTTP interface behind the console."""

import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import quote
from uuid import UUID

import cv2
import numpy as np
from fastapi import APIRouter, Body, HTTPException, Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.inference.belt import Belt
from beltwatch.inference.images import data_url, decode_image, shrunk
from beltwatch.site.camera import Camera
from beltwatch.site.console.exports import as_csv, write_marked_frames
from beltwatch.site.rollout.stages import Rollouts
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import Event, new_event, timestamp
from beltwatch.site.storage.recordings import Recent
from beltwatch.vision.geometry import box_areas, box_ious, clip_boxes, size_of


class Filters(BaseModel):
    type: str | None = None
    camera: str | None = None
    label: str | None = None
    action: str | None = None
    mark: Literal["true", "false", "none"] | None = None
    holding: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    before: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=1000)

    def given(self) -> dict[str, Any]:
        return {k: timestamp(v.timestamp()) if isinstance(v, datetime) else v for k, v in self}


class Miss(BaseModel):
    arrived: float  # which of the held frames
    label: str
    xyxy: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


Points = Annotated[
    list[tuple[FiniteFloat, FiniteFloat]], Body(embed=True, min_length=3, max_length=100)
]


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}


def _about(camera: Camera) -> dict[str, Any]:
    recent = [ms for when, ms in list(camera.timings) if when > time.monotonic() - 4]
    return {
        "fps": round(len(recent) / 4, 1),
        "ms": round(float(np.median(recent))) if recent else None,
        "frames": camera.frames,
        "classes": camera.model.detector.manifest.classes,
    }


def console_routes(station: Station, rollouts: Rollouts) -> APIRouter:
    routes, journal = APIRouter(), station.journal

    def camera_named(name: str) -> Camera:
        if name not in station.cameras:
            raise HTTPException(404, f"camera {unknown_name(name, station.cameras)}")
        return station.cameras[name]

    @routes.get("/api/status")
    def status() -> Event:
        now = station.status()
        for name, camera in now["cameras"].items():
            camera |= _about(station.cameras[name])
        outputs = [
            {"name": courier.output.name, "waiting": len(courier.waiting), "fault": courier.fault}
            for courier in station.couriers
        ]
        stops = list(station.stops.values())
        return now | {"outputs": outputs, "rollout": rollouts.last, "stops": stops}

    @routes.get("/api/events")
    def events(filters: Annotated[Filters, Query()]) -> list[Event]:
        return journal.find(**filters.given())

    @routes.get("/api/events.csv")
    def events_csv(filters: Annotated[Filters, Query()]) -> Response:
        table = as_csv(journal.pages(**filters.given()))
        return StreamingResponse(table, media_type="text/csv", headers=_download("events.csv"))

    @routes.post("/api/events/{event_id}/mark")
    def mark(
        event_id: str, mark: Annotated[Literal["true", "false"] | None, Body(embed=True)] = None
    ) -> None:
        if not any(event["type"] in ("alarm", "miss") for event in journal.find(id=event_id)):
            raise HTTPException(404, "There is no such alarm.")
        journal.mark(event_id, mark)

    @routes.post("/api/acknowledge")
    def acknowledge(
        camera: Annotated[str | None, Body()] = None, alarm: Annotated[str | None, Body()] = None
    ) -> None:
        station.acknowledge(camera, "http", alarm)

    @routes.get("/pictures/{event_id}.jpg")
    def picture(event_id: UUID) -> FileResponse:
        if not (path := station.pictures.shown(str(event_id))).exists():
            raise HTTPException(404, "That picture was removed to keep within storage.max_mb.")
        return FileResponse(path)

    @routes.get("/api/cameras/{name}/marked-frames.zip")
    def marked_frames(name: str) -> StreamingResponse:
        camera_named(name)

        def chunks() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                write_marked_frames(file, name, journal, station.pictures)
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        return StreamingResponse(chunks(), headers=_download(f"{name}-marked.zip"))

    @routes.get("/api/cameras/{name}/live")
    def live(name: str) -> dict[str, Any]:
        """The picture comes with its own boxes, so that the two never drift apart."""
        camera = camera_named(name)
        glance, found = camera.shown or (None, None)
        if glance is None:
            raise HTTPException(404, "No frame has arrived yet.")
        size = size_of(glance.frame.picture)
        return {
            "picture": data_url(shrunk(glance.frame.picture, 640)),
            "size": size,
            "belt": glance.belt and glance.belt.polygon(size).tolist(),
            "detections": found.to_dicts() if found else [],
        }

    @routes.post("/api/cameras/{name}/belt")
    def draw_belt(name: str, points: Points) -> None:
        camera = camera_named(name)
        if camera.shown is None or rollouts.is_busy:
            raise UserError("The belt can be drawn once frames arrive, and not during a rollout.")
        camera.draw_belt(Belt(tuple(points), size_of(camera.shown[0].frame.picture)))
        station.emit(new_event("belt", name, points=points))

    @routes.post("/api/cameras/{name}/hold")
    def hold(name: str) -> list[dict[str, Any]]:
        """Keeps the recent frames from running out while an operator looks through them."""
        if not (recordings := camera_named(name).recordings):
            raise HTTPException(404, "This camera has no recent frames.")
        recordings.held = list(recordings.recent)
        return [{"arrived": recent.arrived, "size": recent.size} for recent in recordings.held]

    def held_frame(name: str, arrived: float) -> Recent:
        recordings = camera_named(name).recordings
        for recent in recordings.held if recordings else ():
            if recent.arrived == arrived:
                return recent
        raise HTTPException(404, "That frame is gone. Start the report again.")

    @routes.get("/api/cameras/{name}/held.jpg")
    def held(name: str, arrived: float) -> Response:
        return Response(held_frame(name, arrived).jpeg, media_type="image/jpeg")

    @routes.post("/api/cameras/{name}/miss")
    def report_miss(name: str, miss: Miss) -> Event:
        camera, recent = camera_named(name), held_frame(name, miss.arrived)
        frame = cv2.resize(decode_image(recent.jpeg, "The frame"), recent.size)
        model, xyxy = camera.model, clip_boxes(np.array([miss.xyxy]), size_of(frame)).round(1)
        if miss.label not in model.thresholds or box_areas(xyxy)[0] < 9:
            raise UserError("Choose one of the model's classes, and drag a box around the object.")
        [found] = model.detector.detect([frame], [camera.belt], model.thresholds)
        apart = box_ious(xyxy, found.xyxy)[0] < 0.5
        others = [
            box | {"track": None} for box, far in zip(found.to_dicts(), apart, strict=True) if far
        ]
        event = new_event("miss", name, label=miss.label, xyxy=xyxy[0].tolist(), others=others)
        event |= {"time": timestamp(miss.arrived), "frame_size": size_of(frame), "model": model.id}
        event |= {"track": event["id"], "picture": station.save_pictures(event, frame)}
        station.emit(event, is_sent=False, mark="true")
        return event

    return routes
