"""All that leaves a camera: findings on a queue, and a snapshot that any thread may read."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import Detections
from beltwatch.monitoring.health import State
from beltwatch.monitoring.rules import Action
from beltwatch.site.events import AlarmEvent, UncheckedEvent
from beltwatch.site.models import Model
from beltwatch.site.storage.recordings import Recent
from beltwatch.vision.geometry import Direction


@dataclass(frozen=True)
class FoundAlarm:
    event: AlarmEvent
    frame: np.ndarray


@dataclass(frozen=True)
class FoundState:
    """Sent for every frame that proves a state. Only a change becomes an event."""

    camera: str
    state: State
    source_seconds: float | None
    reason: str = ""


Finding = FoundAlarm | FoundState | UncheckedEvent


@dataclass(frozen=True)
class FrameCounts:
    """Since `watch` began."""

    taken: int
    worked_on: int
    skipped: int  # past max_fps, or for lack of time
    damaged: int


@dataclass(frozen=True)
class LastFrame:
    picture: np.ndarray
    source_seconds: float
    belt: Belt | None = None  # both None if the frame could not be checked
    found: Detections | None = None


@dataclass(frozen=True)
class Timing:
    ended: float  # on the monotonic clock
    ms: float


@dataclass(frozen=True)
class Snapshot:
    model: Model
    belt: Belt | None
    heard: float  # when it was last through with a frame, on the monotonic clock
    last_frame: LastFrame | None = None
    frames: int = 0
    alarms: int = 0
    actions: Counter[Action] = field(default_factory=Counter)  # escalations too
    direction: Direction | None = None  # of the belt's travel, as given or measured
    running_seconds: float = 0  # healthy, with the belt moving
    timings: tuple[Timing, ...] = ()  # of the newest frames
    failures: int = 0
    failure: str = ""  # the newest
    recent: tuple[Recent, ...] = ()
    kept: tuple[Path, ...] = ()

    @property
    def source_seconds(self) -> float | None:
        return self.last_frame.source_seconds if self.last_frame else None
