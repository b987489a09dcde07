"""What a request names, or the answer that it does not exist."""

from typing import TypeVar

from fastapi import HTTPException

from beltwatch.common.names import unknown_name
from beltwatch.site.camera import Camera
from beltwatch.site.events import Event
from beltwatch.site.station import Station

E = TypeVar("E", bound=Event)


def camera_named(station: Station, name: str) -> Camera:
    if name not in station.cameras:
        raise HTTPException(404, f"camera {unknown_name(name, station.cameras)}")
    return station.cameras[name]


def stored_event(station: Station, event_id: str, *kinds: type[E]) -> E:
    for entry in station.storage.journal.find(id=event_id):
        if isinstance(entry.event, kinds):
            return entry.event
    raise HTTPException(404, "It is not in the history. It may have been deleted.")
