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
from beltwatch.site.events import AlarmEvent, BeltEvent, Box, MissEvent, new_id, timestamp
from beltwatch.site.findings import Snapshot
from beltwatch.site.rollout.stages import Rollouts
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import Mark
from beltwatch.site.storage.recordings import Recent
from beltwatch.vision.geometry import box_areas, box_ious, clip_boxes, size_of

_RATE_SECONDS = 4  # over which a camera's frames are counted
_SMALLEST_MISS = 9  # square pixels; less is a click, not a box
_SAME_OBJECT_IOU = 0.5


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


def _about(snapshot: Snapshot) -> dict[str, Any]:
    since = time.monotonic() - _RATE_SECONDS
    recent_ms = [timing.ms for timing in snapshot.timings if timing.ended > since]
    return {
        "fps": round(len(recent_ms) / _RATE_SECONDS, 1),
        "ms": round(float(np.median(recent_ms))) if recent_ms else None,
        "frames": snapshot.frames,
        "classes": snapshot.model.detector.manifest.classes,
    }


def console_routes(station: Station, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()
    journal = station.storage.journal
    held_frames: dict[str, tuple[Recent, ...]] = {}  # by camera, while an operator looks back

    def camera_named(name: str) -> Camera:
        if name not in station.cameras:
            raise HTTPException(404, f"camera {unknown_name(name, station.cameras)}")
        return station.cameras[name]

    @routes.get("/api/status")
    def status() -> dict[str, Any]:
        now = station.status().to_dict()
        for name, camera in now["cameras"].items():
            camera |= _about(station.cameras[name].snapshot)
        outputs = [
            {"name": courier.output.name, "waiting": len(courier.waiting), "fault": courier.fault}
            for courier in station.dispatch.couriers
        ]
        stops = [alarm.to_dict() for alarm in station.recorder.stops.held]
        rollout = rollouts.last.to_dict() if rollouts.last else None
        return now | {"outputs": outputs, "rollout": rollout, "stops": stops}

    @routes.get("/api/events")
    def events(filters: Annotated[Filters, Query()]) -> list[dict[str, Any]]:
        return [entry.to_dict() for entry in journal.find(**filters.given())]

    @routes.get("/api/events.csv")
    def events_csv(filters: Annotated[Filters, Query()]) -> Response:
        table = as_csv(journal.pages(**filters.given()))
        return StreamingResponse(table, media_type="text/csv", headers=_download("events.csv"))

    @routes.post("/api/events/{event_id}/mark")
    def mark(event_id: str, mark: Annotated[Mark | None, Body(embed=True)] = None) -> None:
        entries = journal.find(id=event_id)
        if not any(isinstance(entry.event, AlarmEvent | MissEvent) for entry in entries):
            raise HTTPException(404, "There is no such alarm.")
        journal.mark(event_id, mark)

    @routes.post("/api/acknowledge")
    def acknowledge(
        camera: Annotated[str | None, Body()] = None, alarm: Annotated[str | None, Body()] = None
    ) -> None:
        station.recorder.acknowledge(camera, "http", alarm)

    @routes.get("/pictures/{event_id}.jpg")
    def picture(event_id: UUID) -> FileResponse:
        if not (path := station.storage.pictures.shown(str(event_id))).exists():
            raise HTTPException(404, "That picture was removed to keep within storage.max_mb.")
        return FileResponse(path)

    @routes.get("/api/cameras/{name}/marked-frames.zip")
    def marked_frames(name: str) -> StreamingResponse:
        camera_named(name)

        def chunks() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                write_marked_frames(file, name, journal, station.storage.pictures)
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        return StreamingResponse(chunks(), headers=_download(f"{name}-marked.zip"))

    @routes.get("/api/cameras/{name}/live")
    def live(name: str) -> dict[str, Any]:
        """The picture comes with its own boxes, so that the two never drift apart."""
        last = camera_named(name).snapshot.last_frame
        if last is None:
            raise HTTPException(404, "No frame has arrived yet.")
        size = size_of(last.picture)
        return {
            "picture": data_url(shrunk(last.picture, 640)),
            "size": size,
            "belt": last.belt.polygon(size).tolist() if last.belt else None,
            "detections": last.found.to_dicts() if last.found else [],
        }

    @routes.post("/api/cameras/{name}/belt")
    def draw_belt(name: str, points: Points) -> None:
        camera = camera_named(name)
        last = camera.snapshot.last_frame
        if last is None or rollouts.is_busy:
            raise UserError("The belt can be drawn once frames arrive, and not during a rollout.")
        belt = Belt(tuple(points), size_of(last.picture))
        camera.check_belt(belt)
        camera.setup.set_drawn_belt(belt)
        camera.use_belt(belt, camera.setup.newest_whole_model())
        station.storage.overrides.save()
        station.recorder.record(BeltEvent(camera=name, points=points))

    @routes.post("/api/cameras/{name}/hold")
    def hold(name: str) -> list[dict[str, Any]]:
        """Keeps the recent frames from running out while an operator looks through them."""
        frames = camera_named(name).snapshot.recent
        if not frames:
            raise HTTPException(404, "This camera has no recent frames.")
        held_frames[name] = frames
        return [{"arrived": recent.arrived, "size": recent.size} for recent in frames]

    def held_frame(name: str, arrived: float) -> Recent:
        camera_named(name)
        for recent in held_frames.get(name, ()):
            if recent.arrived == arrived:
                return recent
        raise HTTPException(404, "That frame is gone. Start the report again.")

    @routes.get("/api/cameras/{name}/held.jpg")
    def held(name: str, arrived: float) -> Response:
        return Response(held_frame(name, arrived).jpeg, media_type="image/jpeg")

    @routes.post("/api/cameras/{name}/miss")
    def report_miss(name: str, miss: Miss) -> MissEvent:
        snapshot = camera_named(name).snapshot
        model = snapshot.model
        recent = held_frame(name, miss.arrived)
        frame = cv2.resize(decode_image(recent.jpeg, "The frame"), recent.size)
        xyxy = clip_boxes(np.array([miss.xyxy]), recent.size).round(1)
        if miss.label not in model.thresholds or box_areas(xyxy)[0] < _SMALLEST_MISS:
            raise UserError("Choose one of the model's classes, and drag a box around the object.")
        [found] = model.detector.detect([frame], [snapshot.belt], model.thresholds)
        overlaps = zip(found.to_dicts(), box_ious(xyxy, found.xyxy)[0], strict=True)
        event_id = new_id()
        event = MissEvent(
            id=event_id,
            time=timestamp(miss.arrived),
            camera=name,
            label=miss.label,
            xyxy=xyxy[0].tolist(),
            track=event_id,
            frame_size=recent.size,
            model=model.id,
            others=[Box(**box) for box, iou in overlaps if iou < _SAME_OBJECT_IOU],
        )
        return station.recorder.record_miss(event, frame)

    return routes
