"""What a site tells the world. A class's fields are its JSON, on every output and on the disk.

To add a kind, write its class and name it in `_STORED`. A new field needs a default, since the
events that are already stored lack it.
"""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from beltwatch.monitoring.health import State
from beltwatch.monitoring.rules import Action
from beltwatch.vision.geometry import Size

Pair = tuple[float, float]
Corners = tuple[float, float, float, float]
Measure = Annotated[Pair | None, Field(exclude_if=lambda pair: pair is None)]
Stage = Literal["checking", "shadow", "canary", "all", "done", "undone", "rolled back"]


def timestamp(unix: float | None = None) -> str:
    moment = datetime.fromtimestamp(unix, UTC) if unix else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds")


def new_id() -> str:
    return str(uuid4())


class _Record(BaseModel):
    # A stored field that this version does not know is passed on, not dropped.
    model_config = ConfigDict(frozen=True, extra="allow")

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


class Box(_Record):
    """A detected object, in the frame's pixels."""

    label: str
    score: float
    xyxy: Corners
    centre: Measure = None
    size: Measure = None
    centre_mm: Measure = None
    size_mm: Measure = None
    length_mm: float | None = Field(default=None, exclude_if=lambda length: length is None)
    track: str | None = None
    # Whether the operator who reported a miss in its frame took it for an object.
    real: bool | None = Field(default=None, exclude_if=lambda real: real is None)


class Health(_Record):
    state: State
    healthy: bool
    armed: bool
    reason: str


class CameraStatus(Health):
    stop: bool
    warning: bool
    model: str


class Event(_Record):
    type: str
    id: str = Field(default_factory=new_id)
    time: str = Field(default_factory=timestamp)
    camera: str | None = None
    site: str = ""  # the recorder fills it in


class AlarmEvent(Box, Event):
    type: Literal["alarm"] = "alarm"
    camera: str
    action: Action
    source_seconds: float
    frame_size: Size
    escalates: bool
    armed: bool
    model: str
    others: list[Box]
    picture: str | None = None


class HealthEvent(Health, Event):
    type: Literal["health"] = "health"
    camera: str
    source_seconds: float | None


class UncheckedEvent(Event):
    """For `seconds` in all, between `start` and `end`, belt may have passed unseen."""

    type: Literal["unchecked"] = "unchecked"
    camera: str
    start: str
    end: str
    seconds: float


class AcknowledgedEvent(Event):
    type: Literal["acknowledged"] = "acknowledged"
    alarm: str
    by: str


class PrecautionEvent(Event):
    """A stop of the whole site, held because nothing tells whether one was held before a start."""

    type: Literal["precaution"] = "precaution"
    action: Literal["stop"] = "stop"
    text: str


Stop = AlarmEvent | PrecautionEvent


class RolloutEvent(Event):
    type: Literal["rollout"] = "rollout"
    stage: Stage
    model: str
    text: str
    # The stage cannot go on, and `text` says why.
    waiting: bool = Field(default=False, exclude_if=lambda waiting: not waiting)


class BeltEvent(Event):
    type: Literal["belt"] = "belt"
    camera: str
    points: list[Pair]


class MissEvent(Event):
    type: Literal["miss"] = "miss"
    camera: str
    label: str
    xyxy: Corners
    track: str
    frame_size: Size
    model: str
    others: list[Box]
    picture: str | None = None


class StatusEvent(Event):
    """Repeated, and never stored."""

    type: Literal["status"] = "status"
    online: bool = True
    healthy: bool
    stop: bool
    warning: bool
    heartbeat: int
    storage_ok: bool
    storage_faults: list[str] = []  # sentences, each with its remedy
    cameras: dict[str, CameraStatus]


_STORED = (
    Stop | HealthEvent | UncheckedEvent | AcknowledgedEvent | RolloutEvent | BeltEvent | MissEvent
)
_READER = TypeAdapter[Event](Annotated[_STORED, Field(discriminator="type")])


def parse_event(text: str) -> Event:
    return _READER.validate_json(text)
