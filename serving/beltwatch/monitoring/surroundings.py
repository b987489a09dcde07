"""Remembers what stands around the belt, to notice when the camera has been turned."""

import cv2
import numpy as np

from beltwatch.monitoring.memory import ViewMemory
from beltwatch.vision.filters import band
from beltwatch.vision.geometry import polygon_mask

_SIZE = (160, 120)  # whatever the frame's, so that a change of resolution forgets nothing
_SHAKE = 3  # pixels of that size, so 2 to 2.5% of the frame
_LEARNED_FROM = 4  # frames
_LEAST_MATCH = 0.5
_LEAST_LANDMARKS = 0.02  # of the frame


class Surroundings:
    """Learns from the first good frames. `outline` is the belt's, in shares of the frame.

    `background` is the commissioned mean frame in grey, which those frames must agree with.
    """

    def __init__(
        self, outline: np.ndarray, memory: ViewMemory, background: np.ndarray | None
    ) -> None:
        belt = polygon_mask(outline * _SIZE, _SIZE).astype(np.uint8)
        self._beside = cv2.dilate(belt, np.ones((5, 5), np.uint8)) == 0
        self._memory = memory
        self._first: list[np.ndarray] = []
        self._commissioned = None if background is None else self._landmarks(_detail(background))

    def are_in_place(self, grey: np.ndarray) -> bool:
        detail = _detail(grey)
        if self._memory.landmarks is not None:
            return _matches(self._memory.landmarks, detail)
        if self._commissioned is not None and not _matches(self._commissioned, detail):
            return False
        self._first.append(detail)
        if len(self._first) == _LEARNED_FROM:
            unrest = cv2.blur(np.std(self._first, axis=0), (7, 7))
            self._memory.landmarks = self._landmarks(np.mean(self._first, axis=0), unrest)
        return True

    def _landmarks(self, detail: np.ndarray, unrest: np.ndarray | float = 0) -> np.ndarray:
        """The detail that is strong, steady and beside the belt, and 0 everywhere else."""
        strength = cv2.blur(np.abs(detail), (7, 7))
        return detail * (self._beside & (strength > np.maximum(0.1, 1.5 * unrest)))


def _detail(grey: np.ndarray) -> np.ndarray:
    """Edges, each about as strong as any other whatever the light."""
    detail = band(cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA), 0.8, 2.5)
    return np.tanh(detail / (2 * np.abs(detail).mean() + 0.5))


def _matches(landmarks: np.ndarray, detail: np.ndarray) -> bool:
    """With nothing fixed in view there is no telling, and that counts as in place."""
    known = landmarks != 0
    if known.mean() < _LEAST_LANDMARKS:
        return True
    padded = np.pad(detail, _SHAKE)
    best = cv2.matchTemplate(padded, landmarks, cv2.TM_CCORR).max()
    return bool(best > _LEAST_MATCH * np.linalg.norm(landmarks) * np.linalg.norm(detail[known]))
