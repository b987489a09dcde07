"""All that is read from a frame without a model: the camera's health, and the belt's travel."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from beltwatch.inference.belt import Belt, polygon_in
from beltwatch.inference.images import shrunk
from beltwatch.monitoring.health import Health, State
from beltwatch.monitoring.odometer import Odometer
from beltwatch.monitoring.surroundings import Surroundings
from beltwatch.vision.geometry import Size
from beltwatch.vision.video import Frame

_GREY_SIDE = 320


@dataclass(frozen=True)
class Observation:
    frame: Frame
    belt: Belt | None
    state: State | None  # None until one is proved
    is_running: bool
    position: np.ndarray  # the odometer's
    to_belt: np.ndarray

    @classmethod
    def unread(cls, frame: Frame) -> "Observation":
        """Of a frame that the polygon does not fit."""
        return cls(frame, None, None, False, np.zeros(2), np.eye(3))


class Observer:
    """For one polygon on one size of frame."""

    def __init__(
        self,
        belt: Belt | None,
        size: Size,
        frozen_seconds: float = 2,
        memory: Path | None = None,
        background: np.ndarray | None = None,
    ) -> None:
        self.belt, self.size, polygon = belt, size, polygon_in(belt, size)
        self.odometer = Odometer(polygon, size)
        self.health = Health(
            polygon, Surroundings(polygon, size, memory, background), frozen_seconds
        )

    def glance(self, frame: Frame) -> Observation:
        small = frame.halved(max(self.size) // _GREY_SIDE)
        grey = shrunk(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), _GREY_SIDE)
        state = self.health.update(frame.picture, grey, frame.seconds)
        is_running = self.odometer.advance(grey, frame.seconds)
        if state == "ok" and self.odometer.is_lost:
            state = "blurred"
        return Observation(
            frame, self.belt, state, is_running, self.odometer.position, self.odometer.to_belt
        )
