"""Judges a camera on its footage, with the code that will judge it at the site."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from beltwatch.commission.footage import Footage
from beltwatch.common.sampling import spread
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.health import OK, Condition, Fault
from beltwatch.monitoring.monitor import Monitor, Outcome
from beltwatch.monitoring.observer import Observation
from beltwatch.monitoring.travel import Travel
from beltwatch.vision.video import Frame

_JUDGED_SECONDS = 16
_LOOKS_KEPT = 24
_MOST_UNHEALTHY = 0.3  # of the time
_LEAST_RUNNING = 0.2
_STILL_INTERVAL = 0.2  # seconds that single frames are taken to be apart
_NEEDS_ONE_FRAME = (Fault.DARK, Fault.BLANK, Fault.BLURRED)


@dataclass(frozen=True)
class Judgement:
    fault: Condition | None
    velocity: np.ndarray | None  # in the view of `looks`, if it could be measured
    looks: list[Observation]  # in which objects can be ridden through the view


def judge_video(footage: Footage, belt: Belt) -> Judgement:
    monitor, conditions = Monitor(belt), Counter[Condition]()
    velocities: list[np.ndarray] = []
    looks: list[Observation] = []
    began, view = None, None
    for frame in footage.running_frames():
        began = frame.seconds if began is None else began
        if frame.seconds - began > _JUDGED_SECONDS:
            break
        outcome = monitor.process(frame)
        observation = outcome.observation
        if outcome.condition:
            conditions[outcome.condition] += 1
        if view is None or not observation.view.is_like(view):  # the rails were other sides
            view, velocities, looks = observation.view, [], []
        if observation.travel.is_running:
            velocities.append(observation.travel.velocity)
        if observation.is_look and _is_wanted(observation, looks):
            looks = [*looks, observation][-_LOOKS_KEPT:]
    runs = len(velocities) >= max(1, _LEAST_RUNNING * conditions.total())
    velocity = np.median(velocities, axis=0) if runs else None
    return Judgement(_commonest_fault(conditions), velocity, looks or [observation])


def _is_wanted(observation: Observation, looks: list[Observation]) -> bool:
    """Those kept span a little more than one crossing of the view, with the belt running."""
    speed = float(np.linalg.norm(observation.travel.velocity))
    if not looks:
        return bool(speed)
    if len(looks) == _LOOKS_KEPT:
        return False
    passed = (observation.travel.speed or 0) * (observation.frame.seconds - looks[-1].frame.seconds)
    return passed >= 1 / _LOOKS_KEPT


def judge_stills(footage: Footage, belt: Belt) -> Judgement:
    """Frames show light and focus, but neither travel nor the frame rate."""
    monitor = Monitor(belt)
    outcomes = [
        monitor.process(Frame(still.decode(), index * _STILL_INTERVAL))
        for index, still in enumerate(spread(footage.stills, _LOOKS_KEPT // 2))
    ]
    velocity = np.array([1 / len(outcomes) / _STILL_INTERVAL, 0])
    travel = Travel(velocity, float(velocity[0]))
    view = outcomes[0].observation.view
    looks = [replace(o.observation, travel=travel, view=view, is_look=True) for o in outcomes]
    return Judgement(_commonest_fault(Counter(map(_shown_by_itself, outcomes))), None, looks)


def _shown_by_itself(outcome: Outcome) -> Condition:
    faults = (fault.value for fault in _NEEDS_ONE_FRAME if fault in outcome.observation.faults)
    return next(chain([outcome.misfit] if outcome.misfit else [], faults), OK)


def _commonest_fault(conditions: Counter[Condition]) -> Condition | None:
    faults = conditions - Counter({OK: conditions[OK]})
    if faults.total() <= _MOST_UNHEALTHY * conditions.total():
        return None
    return faults.most_common(1)[0][0]
