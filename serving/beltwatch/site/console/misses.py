"""Objects that raised no alarm: an operator looks back, boxes one, and may change the report."""

import threading
from typing import Any
from uuid import UUID, uuid5

import cv2
import numpy as np
from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, FiniteFloat

from beltwatch.common.errors import UserError
from beltwatch.inference.images import decode_image
from beltwatch.site.console.lookup import camera_named, stored_event
from beltwatch.site.console.marked_frames import Boxed, is_among
from beltwatch.site.events import Box, MissEvent, timestamp
from beltwatch.site.station import Station
from beltwatch.site.storage.recordings import Hold, Holds, Recent
from beltwatch.vision.geometry import Size, box_areas, clip_boxes

_SMALLEST_BOX = 9  # square pixels; less is a click, not a box
_NEWEST_MISSES = 50  # of a camera, among which a held frame's own are looked for


class Drawn(BaseModel):
    label: str
    xyxy: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]

    def checked(self, size: Size, classes: list[str]) -> dict[str, Any]:
        xyxy = clip_boxes(np.array([self.xyxy]), size).round(1)
        if self.label not in classes or box_areas(xyxy)[0] < _SMALLEST_BOX:
            raise UserError("Choose one of the model's classes, and drag a box around the object.")
        return {"label": self.label, "xyxy": tuple(xyxy[0].tolist())}


class Judged(Drawn):
    """A box of the model's that the operator was shown."""

    score: FiniteFloat
    real: bool


class Report(Drawn):
    others: list[Judged] = []

    def fields(self, size: Size, classes: list[str]) -> dict[str, Any]:
        for other in self.others:
            if other.real:  # it becomes a label
                other.checked(size, classes)
        others = [Box(**other.model_dump()) for other in self.others]
        return self.checked(size, classes) | {"others": others}


def _full_size(recent: Recent) -> np.ndarray:
    return cv2.resize(decode_image(recent.jpeg, "The frame"), recent.size)


def miss_routes(station: Station) -> APIRouter:
    routes = APIRouter()
    journal = station.storage.journal
    holds = Holds()
    saving = threading.Lock()

    def held(hold_id: UUID, index: int) -> tuple[Hold, Recent]:
        hold = holds.get(hold_id)
        if hold is None or index not in range(len(hold.frames)):
            raise HTTPException(404, "The site no longer holds these frames. Start again.")
        return hold, hold.frames[index]

    def classes_of(name: str) -> list[str]:
        camera = station.cameras.get(name)
        return camera.snapshot.model.detector.manifest.classes if camera else []

    @routes.post("/api/cameras/{name}/holds")
    def hold_frames(name: str) -> dict[str, Any]:
        frames = camera_named(station, name).snapshot.recent
        if not frames:
            raise HTTPException(404, "This camera has no recent frames.")
        return {
            "id": holds.add(Hold(name, frames)),
            "frames": [{"arrived": recent.arrived, "size": recent.size} for recent in frames],
        }

    @routes.delete("/api/holds/{hold_id}")
    def release_frames(hold_id: UUID) -> None:
        holds.release(hold_id)

    @routes.get("/api/holds/{hold_id}/{index}/frame.jpg")
    def frame(hold_id: UUID, index: int) -> Response:
        _, recent = held(hold_id, index)
        return Response(recent.jpeg, media_type="image/jpeg")

    @routes.get("/api/holds/{hold_id}/{index}/boxes")
    def boxes(hold_id: UUID, index: int) -> dict[str, Any]:
        """What the model sees in the frame, and the misses reported on it already."""
        hold, recent = held(hold_id, index)
        snapshot = station.cameras[hold.camera].snapshot
        model = snapshot.model
        [found] = model.detector.detect([_full_size(recent)], [snapshot.belt], model.thresholds)
        newest = journal.events(MissEvent, _NEWEST_MISSES, camera=hold.camera, mark="true")
        misses = [miss for miss in newest if miss.time == timestamp(recent.arrived)]
        ticked = [box for miss in misses for box in miss.others if box.real]
        reported: list[Boxed] = [*misses, *ticked]
        seen = [Box(**box) for box in found.to_dicts()]
        return {
            "others": [box.to_dict() for box in seen if not is_among(box, reported)],
            "reported": [box.to_dict() for box in reported],
        }

    @routes.post("/api/holds/{hold_id}/{index}/miss")
    def report_miss(hold_id: UUID, index: int, report: Report) -> MissEvent:
        """The same report, sent again after a lost answer or a double click, is stored once."""
        hold, recent = held(hold_id, index)
        event_id = str(uuid5(hold_id, f"{index} {report.label} {report.xyxy}"))
        miss = MissEvent(
            id=event_id,
            time=timestamp(recent.arrived),
            camera=hold.camera,
            track=event_id,
            frame_size=recent.size,
            model=station.cameras[hold.camera].snapshot.model.id,
            **report.fields(recent.size, classes_of(hold.camera)),
        )
        with saving:
            if event_id not in hold.saved:
                station.recorder.record_miss(miss, _full_size(recent))
                hold.saved.add(event_id)
        return miss

    @routes.post("/api/misses/{miss_id}")
    def change_miss(miss_id: str, report: Report) -> None:
        with saving:
            miss = stored_event(station, miss_id, MissEvent)
            earlier = [miss.label, *(box.label for box in miss.others)]  # maybe another model's
            changes = report.fields(miss.frame_size, [*earlier, *classes_of(miss.camera)])
            station.recorder.replace_miss(miss.model_copy(update=changes))
            journal.mark(miss.id, "true")

    @routes.delete("/api/misses/{miss_id}")
    def delete_miss(miss_id: str) -> None:
        with saving:
            station.recorder.drop_miss(stored_event(station, miss_id, MissEvent).id)

    return routes
