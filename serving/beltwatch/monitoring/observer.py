"""All that is read from a frame without a model: the belt's travel, and what hides it."""

from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.monitoring import picture
from beltwatch.monitoring.belt_view import BeltView, small_grey
from beltwatch.monitoring.cover import Cover
from beltwatch.monitoring.fixtures import Fixtures
from beltwatch.monitoring.heading import Elsewhere, Heading
from beltwatch.monitoring.health import WINDOW_SECONDS, Fault
from beltwatch.monitoring.memory import ViewMemory
from beltwatch.monitoring.stillness import Stillness
from beltwatch.monitoring.surroundings import Surroundings
from beltwatch.monitoring.travel import Odometer, Travel
from beltwatch.vision.geometry import UNIT_SQUARE, Size
from beltwatch.vision.video import Frame

_SLOW_CHECK_SECONDS = 0.29  # focus and aim do not change from frame to frame
_LAMP_OFF_SHARE, _LAMP_OFF_LEVEL = 0.3, 40  # of the brightest recent frame; and in grey levels
_USUAL_SHARPNESS_SECONDS = 600
_LONG_GAP_SECONDS = 0.5


@dataclass(frozen=True)
class Observation:
    frame: Frame
    view: BeltView
    travel: Travel
    faults: set[Fault]
    is_look: bool  # it shows the belt afresh
    has_rested: bool  # the frames since the last look showed no belt passing
    may_be_frozen: bool
    fixtures: Fixtures


class Observer:
    """For one polygon on one shape of frame. `background` is a commissioned bundle's."""

    def __init__(
        self,
        belt: Belt | None,
        size: Size,
        memory: ViewMemory,
        frozen_seconds: float = 2,
        background: np.ndarray | None = None,
    ) -> None:
        # A polygon that names no size is for the first one seen, and scales from there.
        whole = Belt.of(UNIT_SQUARE * size, size)
        self._belt = replace(belt, size=belt.size or size) if belt else whole
        self._memory, self._background = memory, background
        if memory.direction is None and self._belt.direction:
            memory.direction = np.array(self._belt.direction)
        self._heading = Heading(memory.direction, is_measured=memory.speed is not None)
        self._aim(self._view_for(size))
        mean_grey = None if background is None else small_grey(self._mean_frame(size))
        self._surroundings = Surroundings(self._view.outline, memory, mean_grey)
        self._fixtures = Fixtures.remembered(memory.fixtures, mean_grey)
        self._elsewhere = Elsewhere(self._view) if belt else None
        self._stillness = Stillness(frozen_seconds)
        self._levels = deque[tuple[float, float]]()  # when, and how bright
        self._last_look: float | None = None
        self._slow_faults: set[Fault] = set()
        self._slow_seconds = self._last_lit = -np.inf

    def observe(self, frame: Frame) -> Observation:
        self._follow(frame.size)
        view, grey = self._view.cut(frame), small_grey(frame)
        faults = self._light_faults(frame, view)
        is_lit = not faults
        if is_lit:
            faults = self._faults_in_the_light(frame, view, grey)
        is_look = is_lit and not self._stillness.is_repeat
        if frame.is_damaged:
            faults.add(Fault.DAMAGED)
        self._fixtures = self._fixtures.showing(grey)
        return Observation(
            frame,
            self._view,
            self._travel,
            faults,
            is_look and not frame.is_damaged,
            self._stillness.has_rested,
            self._stillness.is_still,
            self._fixtures,
        )

    @property
    def _travel(self) -> Travel:
        return self._odometer.travel

    def _mean_frame(self, size: Size) -> Frame:
        assert self._background is not None
        return Frame(cv2.resize(self._background, size))

    def _view_for(self, size: Size) -> BeltView:
        belt = Belt.of(np.array(self._belt.points), self._belt.size, self._heading.direction)
        return BeltView(belt, size)

    def _aim(self, view: BeltView) -> None:
        """Starts afresh all that works on the rectified belt."""
        self._view = view
        self._odometer = Odometer(view.mask, self._memory.speed)
        still = None if self._background is None else view.cut(self._mean_frame(view.size))
        self._cover = Cover(view.mask, self._memory, still)

    def _follow(self, size: Size) -> None:
        """The resolution may change, and measured travel may show other sides to be the rails."""
        is_turned = self._heading.direction is not self._memory.direction
        if not is_turned and size == self._view.size:
            return
        self._memory.direction = self._heading.direction
        view = self._view_for(size)
        if view.is_like(self._view):
            self._view = view
        else:
            self._memory.lane_detail = self._memory.speed = None
            self._aim(view)

    def _light_faults(self, frame: Frame, view: np.ndarray) -> set[Fault]:
        on_belt = view[::2, ::2][self._view.mask[::2, ::2]]
        level = picture.brightness(on_belt)
        self._levels.append((frame.seconds, level))
        while self._levels[0][0] < frame.seconds - WINDOW_SECONDS:
            self._levels.popleft()
        brightest = max(level for _, level in self._levels)
        if level < min(_LAMP_OFF_SHARE * brightest, _LAMP_OFF_LEVEL):
            return {Fault.DARK}
        fault = picture.light_fault(frame, self._view, on_belt, level)
        return {fault} if fault else set()

    def _faults_in_the_light(self, frame: Frame, view: np.ndarray, grey: np.ndarray) -> set[Fault]:
        if frame.seconds - self._last_lit > _LONG_GAP_SECONDS:
            self._cover.forget()
        self._last_lit = frame.seconds
        self._stillness.add(self._view.sample(frame), frame.seconds, self._travel.is_running)
        faults = set() if self._stillness.is_repeat else self._look(frame, view, grey)
        faults |= self._check_slowly(frame, grey, Fault.HIDDEN in faults)
        if Fault.MOVED in faults:  # which explains why the belt looks different
            faults.discard(Fault.HIDDEN)
        if self._stillness.is_frozen:
            faults.add(Fault.FROZEN)
        return faults

    def _look(self, frame: Frame, view: np.ndarray, grey: np.ndarray) -> set[Fault]:
        elapsed = 0 if self._last_look is None else frame.seconds - self._last_look
        self._last_look = frame.seconds
        travel = self._odometer.advance(view, frame.seconds)
        self._heading.add(self._view, travel.velocity, elapsed)
        faults = {Fault.LOST} if travel.is_lost else set()

        if travel.is_lost:
            self._cover.forget()
        if self._cover.is_hidden(view, travel, elapsed):
            faults.add(Fault.HIDDEN)

        if self._heading.is_measured:
            self._memory.speed = travel.speed
            if travel.is_running:
                self._fixtures = self._fixtures.learning(grey, elapsed)
                self._memory.fixtures = self._fixtures.mean
        elif self._elsewhere and self._elsewhere.is_running(grey, frame.seconds, elapsed):
            faults.add(Fault.LOST if travel.is_lost else Fault.BESIDE)
        return faults

    def _check_slowly(self, frame: Frame, grey: np.ndarray, is_hidden: bool) -> set[Fault]:
        elapsed = frame.seconds - self._slow_seconds
        if elapsed < _SLOW_CHECK_SECONDS:
            return self._slow_faults
        self._slow_seconds = frame.seconds
        sharpness, usual = picture.sharpness(frame, self._view), self._memory.belt_sharpness
        faults = set()
        if picture.is_blurred(sharpness, usual):
            faults.add(Fault.BLURRED)
        elif not self._surroundings.are_in_place(grey):
            faults.add(Fault.MOVED)
        elif not is_hidden:
            weight = min(elapsed, 1) / _USUAL_SHARPNESS_SECONDS
            self._memory.belt_sharpness = (
                usual + weight * (sharpness - usual) if usual else sharpness
            )
        self._slow_faults = faults
        return faults
