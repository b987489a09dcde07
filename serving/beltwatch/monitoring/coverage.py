"""Whether every stretch of belt gets the looks that an alarm needs."""

import statistics
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# Lengths of the view a second.
_UNMEASURED_SPEED = 1.0  # 3 m/s through a view of 3 m
_LEAST_SPEED = 0.4  # a slow belt is held to this, since its stop must not come late either
_USABLE_LENGTH = 0.8  # of the view: at its very ends an object is cut off
_REPORT_SECONDS = 60  # further gaps within this time are reported together


def sightings_needed(step: float) -> int:
    """For an alarm, if the belt travels this share of the view between two looks."""
    if step > 0.5:
        return 1
    return 2 if step > 0.2 else 3


def usual_interval(looks: Iterable[float]) -> float:
    return statistics.median([later - earlier for earlier, later in pairwise(looks)] or [0.0])


def assumed_speed(measured: float | None) -> float:
    """A belt that seems to stand may be too smooth to follow, or about to start."""
    return max(measured or _UNMEASURED_SPEED, _LEAST_SPEED)


@dataclass(frozen=True)
class Gap:
    """A time in which belt may have passed with too few looks."""

    start: float  # Unix time
    end: float
    seconds: float  # of that time, since gaps may be reported together


class Coverage:
    def __init__(self) -> None:
        self._looks = deque[float](maxlen=8)
        self._counted = self._reported = -np.inf  # until when, and when last
        self._pending: Gap | None = None

    def start_again(self) -> None:
        self._looks.clear()

    def add_look(self, seconds: float, arrived: float, speed: float | None) -> bool:
        """Returns whether belt has passed unchecked since the looks before."""
        self._looks.append(seconds)
        speed, interval = assumed_speed(speed), usual_interval(self._looks)
        needed = max(2, sightings_needed(speed * interval))
        since = self._looks[max(0, len(self._looks) - 1 - needed)]
        if (seconds - since) * speed <= _USABLE_LENGTH:
            return False
        length = seconds - max(since, self._counted)
        self._counted = seconds
        earlier = self._pending or Gap(arrived - length, arrived, 0)
        self._pending = Gap(earlier.start, arrived, earlier.seconds + length)
        if seconds - self._looks[-2] > 2 * interval:  # one gap, not a low rate: count it once
            self.start_again()
            self._looks.append(seconds)
        return True

    def due_gap(self, seconds: float = np.inf) -> Gap | None:
        if self._pending is None or seconds - self._reported < _REPORT_SECONDS:
            return None
        gap, self._pending, self._reported = self._pending, None, seconds
        return gap
