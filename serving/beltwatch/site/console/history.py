"""The console's history: events, their marks and pictures, and what is exported of them."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote
from uuid import UUID
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Body, HTTPException, Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from beltwatch.site.console.frames_zip import write_frames
from beltwatch.site.console.lookup import camera_named, stored_event
from beltwatch.site.console.marked_frames import MarkedFrame, marked_frames
from beltwatch.site.console.spreadsheet import as_csv
from beltwatch.site.events import AlarmEvent, MissEvent
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import Entry, Mark


class Filters(BaseModel):
    type: list[str] = Field([], max_length=20)
    camera: str | None = None
    label: str | None = None
    action: str | None = None
    mark: Literal["true", "false", "none"] | None = None
    holding: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    before: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=1000)

    def searches(self) -> list[dict[str, Any]]:
        """One for each type, since the journal's index lists one type's events in order."""
        given = {name: getattr(self, name) for name in Filters.model_fields}
        given |= {"since": _in_utc(self.since), "until": _in_utc(self.until)}
        return [given | {"type": kind} for kind in set(self.type) or [None]]


class CsvFilters(Filters):
    zone: ZoneInfo | None = None


def _in_utc(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds") if moment else None


def _newest_first(results: Iterable[Iterable[Entry]]) -> Iterator[Entry]:
    return iter(heapq.merge(*results, key=lambda entry: -entry.number))


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}


def _picture(path: Path) -> FileResponse:
    if not path.exists():
        raise HTTPException(404, "That picture was removed to keep within storage.max_mb.")
    return FileResponse(path)


def history_routes(station: Station) -> APIRouter:
    routes = APIRouter()
    journal = station.storage.journal
    pictures = station.storage.pictures

    @routes.get("/api/events")
    def events(filters: Annotated[Filters, Query()]) -> list[dict[str, Any]]:
        entries = _newest_first(journal.find(**search) for search in filters.searches())
        return [entry.to_dict() for entry in islice(entries, filters.limit)]

    @routes.get("/api/events.csv")
    def events_csv(filters: Annotated[CsvFilters, Query()]) -> Response:
        found = (chain.from_iterable(journal.pages(**search)) for search in filters.searches())
        table = as_csv(_newest_first(found), filters.zone)
        return StreamingResponse(table, media_type="text/csv", headers=_download("events.csv"))

    @routes.post("/api/events/{event_id}/mark")
    def mark(event_id: str, mark: Annotated[Mark | None, Body(embed=True)] = None) -> None:
        stored_event(station, event_id, AlarmEvent, MissEvent)
        journal.mark(event_id, mark)

    @routes.get("/pictures/{event_id}.frame.jpg")
    def frame(event_id: UUID) -> FileResponse:
        return _picture(pictures.frame(str(event_id)))

    @routes.get("/pictures/{event_id}.jpg")
    def picture(event_id: UUID) -> FileResponse:
        return _picture(pictures.shown(str(event_id)))

    def frames_of(name: str) -> list[MarkedFrame]:
        return marked_frames(camera_named(station, name).setup, journal, pictures)

    @routes.get("/api/cameras/{name}/marked-frames")
    def marked_counts(name: str) -> dict[str, int]:
        frames = frames_of(name)
        finished = [frame for frame in frames if frame.is_finished]
        return {
            "labelled": sum(bool(frame.boxes) for frame in finished),
            "clear": sum(not frame.boxes for frame in finished),
            "unfinished": len(frames) - len(finished),
            "earlier": sum(frame.belt != station.cameras[name].setup.belt for frame in frames),
        }

    @routes.get("/api/cameras/{name}/marked-frames.zip")
    def marked_zip(name: str) -> StreamingResponse:
        frames = frames_of(name)

        def chunks() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                write_frames(file, frames, station.cameras[name].setup.belt)
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        return StreamingResponse(chunks(), headers=_download(f"{name}-marked.zip"))

    return routes
