"""Learns which way the belt travels in the frame, and whether the polygon lies on it at all."""

import cv2
import numpy as np

from beltwatch.monitoring.belt_view import BeltView
from beltwatch.monitoring.travel import VIEW_SIZE, Odometer
from beltwatch.vision.geometry import polygon_mask

_PROOF_SECONDS, _PROOF_LENGTH = 0.8, 0.06  # of travel one way; the length is a share of the view
_MEMORY_SECONDS = 20
_SAME_WAY = np.cos(np.radians(30))
_ELSEWHERE_SECONDS = 2.5


class Heading:
    """Sums the measured travel. A belt may reverse, so only the line of its travel counts."""

    def __init__(self, direction: np.ndarray | None, is_measured: bool) -> None:
        self.direction = direction  # a unit vector in the frame
        self.is_measured = is_measured  # within this polygon, and not only written in its file
        self._seconds = np.zeros(2)  # travelled each way, as a vector
        self._length = 0.0

    def add(self, belt: BeltView, velocity: np.ndarray, elapsed: float) -> None:
        if not velocity.any():
            kept = np.exp(-elapsed / 2)  # stray readings must not add up over an hour
        else:
            kept = np.exp(-elapsed / _MEMORY_SECONDS)
            way = belt.in_frame(velocity)
            self._seconds += min(elapsed, 0.5) * way / np.linalg.norm(way)
            self._length += elapsed * float(np.linalg.norm(velocity))
        self._seconds *= kept
        self._length *= kept
        seconds = float(np.linalg.norm(self._seconds))
        if seconds < _PROOF_SECONDS or self._length < _PROOF_LENGTH:
            return
        measured = self._seconds / seconds
        self.is_measured = True
        if self.direction is None:
            self.direction = measured
        elif seconds > 5 * _PROOF_SECONDS and abs(measured @ self.direction) < _SAME_WAY:
            self.direction = measured  # the first was a passer-by's, or another polygon's


class WholeFrame:
    """Says whether anything travels in the frame, `without` an outline given in shares of it."""

    def __init__(self, without: np.ndarray | None = None) -> None:
        left_out = np.zeros(VIEW_SIZE[::-1], np.uint8)
        if without is not None:
            left_out[polygon_mask(without * VIEW_SIZE, VIEW_SIZE)] = 1
        mask = cv2.dilate(left_out, np.ones((11, 11), np.uint8)) == 0  # its blur reaches so far
        self._odometer = Odometer(mask, load_share=0.15)

    def shows_travel(self, grey: np.ndarray, seconds: float) -> bool:
        view = cv2.resize(grey, VIEW_SIZE, interpolation=cv2.INTER_AREA)
        travel = self._odometer.advance(view, seconds)
        return travel.is_running or travel.is_slipping


class Elsewhere:
    """Watches the rest of the frame: a stopped belt is no fault, but a belt that runs there is."""

    def __init__(self, belt: BeltView) -> None:
        self._rest = WholeFrame(without=belt.outline)
        self._seconds = 0.0
        self._is_running = False

    def is_running(self, grey: np.ndarray, seconds: float, elapsed: float) -> bool:
        step = elapsed if self._rest.shows_travel(grey, seconds) else -elapsed / 2
        self._seconds = float(np.clip(self._seconds + step, 0, _ELSEWHERE_SECONDS))
        if self._seconds in (0, _ELSEWHERE_SECONDS):
            self._is_running = self._seconds > 0
        return self._is_running
