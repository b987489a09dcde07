"""One camera's frames in; its alarms and its health out.

`watch`, `doctor`, commissioning, rollouts and the gate all run this, so they cannot disagree.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, check_outline
from beltwatch.inference.detections import Detections
from beltwatch.inference.ruler import Ruler
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.monitoring.coverage import Coverage, Gap
from beltwatch.monitoring.health import Condition, Fault, Health
from beltwatch.monitoring.memory import ViewMemory
from beltwatch.monitoring.observer import Observation, Observer
from beltwatch.vision.geometry import Size, is_same_shape
from beltwatch.vision.video import Frame

LEAST_BELT_PIXELS = 100  # on a narrower belt, a thin bar is under a pixel wide
_MOST_DELAY_SECONDS = 2
_MOTION_SECONDS = 10
_GAP_SECONDS = 4  # for which a gap keeps the camera unhealthy, so that a PLC notices


@dataclass(frozen=True)
class Outcome:
    observation: Observation
    belt: Belt | None  # None if the whole frame was watched
    found: Detections | None
    alarms: list[Alarm]
    misfit: Condition | None  # what is wrong with the polygon, whatever the frames show
    condition: Condition | None  # None until one is proved
    gap: Gap | None


class Monitor:
    """For one belt polygon. Without an alarmer it needs no model, and judges only the camera."""

    def __init__(
        self,
        belt: Belt | None,
        alarmer: Alarmer | None = None,
        memory: ViewMemory | None = None,
        frozen_seconds: float = 2,
        background: np.ndarray | None = None,
    ) -> None:
        self.belt, self.alarmer, self.memory = belt, alarmer, memory or ViewMemory()
        self._frozen_seconds, self._background = frozen_seconds, background
        self._ruler = alarmer.ruler if alarmer else None
        self._health, self._coverage = Health(), Coverage()
        self._observer: Observer | None = None
        self._first_size: Size | None = belt.size if belt else None
        self._shape: Size | None = None  # of the observer's frames
        self._view: BeltView | None = None
        self._misfit: Condition | None = None  # the polygon is no use on these frames
        self._unmeasurable: Condition | None = None
        self._last_gap = -np.inf

    def process(self, frame: Frame) -> Outcome:
        alarms = self._fit(frame.size)
        assert self._observer
        observation = self._observer.observe(frame)
        self._check_view(observation.view)
        faults = observation.faults | self._timing_faults(observation)
        if self.alarmer:
            alarms += self.alarmer.see(observation)
            if self.alarmer.is_doubtful:
                faults.add(Fault.DOUBTS)
        condition = self._health.update(frame.seconds, faults, observation.may_be_frozen)
        misfit = self._misfit or self._unmeasurable
        return Outcome(
            observation,
            observation.view.belt if self.belt and not self._misfit else None,
            self.alarmer.found if self.alarmer else None,
            alarms,
            misfit,
            misfit or condition,
            self._coverage.due_gap(frame.seconds),
        )

    def finish(self) -> tuple[list[Alarm], Gap | None]:
        """What was still waiting when the frames ended."""
        return self.alarmer.finish() if self.alarmer else [], self._coverage.due_gap()

    def _timing_faults(self, observation: Observation) -> set[Fault]:
        frame = observation.frame
        if observation.has_rested:
            self._coverage.start_again()
        has_gap = observation.is_look and self._coverage.add_look(
            frame.seconds, frame.arrived, observation.travel.speed
        )
        is_explained = self._health.fault in (Fault.DARK, Fault.BLANK, Fault.FROZEN)
        if has_gap and not is_explained:
            self._last_gap = frame.seconds
        faults = {Fault.BEHIND} if frame.delay > _MOST_DELAY_SECONDS else set()
        if frame.seconds - self._last_gap < _GAP_SECONDS:
            faults.add(Fault.GAP)
        return faults

    def _fit(self, size: Size) -> list[Alarm]:
        """Where the polygon is no use, the whole frame is watched, and the camera says so."""
        if self._shape and is_same_shape(size, self._shape):
            return []
        self._shape, self._first_size = size, self._first_size or size
        self._misfit = self._misfit_on(size)
        if self._misfit:
            self._observer = Observer(None, size, ViewMemory(), self._frozen_seconds)
        else:
            self._observer = Observer(
                self.belt, self._first_size, self.memory, self._frozen_seconds, self._background
            )
        waiting = self.alarmer.finish() if self.alarmer else []
        if self.alarmer:
            self.alarmer.forget()
        return waiting

    def _misfit_on(self, size: Size) -> Condition | None:
        assert self._first_size
        if not is_same_shape(size, self._first_size):
            now, before = ("{}x{}".format(*each) for each in (size, self._first_size))
            return Condition(
                "moved",
                f"the frame is {now}, another shape than the {before} that its belt is known on. "
                "Set the camera back, or draw the belt again.",
            )
        try:
            if self.belt:
                check_outline(self.belt.polygon(self._first_size), self._first_size)
        except UserError as error:
            return Condition("misplaced", str(error))
        return None

    def _check_view(self, view: BeltView) -> None:
        if view is self._view:
            return
        self._view, self._unmeasurable = view, None
        if view.least_side < LEAST_BELT_PIXELS:
            self._unmeasurable = Condition(
                "misplaced",
                f"the belt is {view.least_side:.0f} pixels across, and {LEAST_BELT_PIXELS} are "
                "needed. Zoom in, move closer, or use the main stream.",
            )
        if self.alarmer:  # without a ruler, a rule by size takes its strongest action
            self.alarmer.ruler = None if self._misfit else self._ruler_for(view)

    def _ruler_for(self, view: BeltView) -> Ruler | None:
        try:
            if self._ruler:
                self._ruler.matrix(view.belt.polygon(view.size), view.size, view.belt.direction)
        except UserError as error:
            self._unmeasurable = Condition("misplaced", str(error))
            return None
        return self._ruler


def check_motion(belt: Belt, frames: Iterable[Frame], place: object) -> None:
    """Refuses a polygon beside a running belt. With the belt stopped there is no telling."""
    monitor, outcome, began = Monitor(belt), None, None
    for frame in frames:
        began = frame.seconds if began is None else began
        outcome = monitor.process(frame)
        if monitor.memory.speed or frame.seconds - began > _MOTION_SECONDS:
            break
    if outcome and Fault.BESIDE in outcome.observation.faults:
        raise UserError(f"{place}: {Fault.BESIDE.value.reason}")
