"""Remembers what stands around the belt, to notice when the camera has been turned."""

import contextlib
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from beltwatch.vision.geometry import Size, polygon_mask

_SIZE = (160, 120)
_SHAKE = 3  # pixels of that size, so 2 to 2.5% of the frame
_LEARNED_FROM = 10  # frames
_LEAST_MATCH = 0.5
_LEAST_LANDMARKS = 0.02  # of the frame


class Surroundings:
    """Learns from the first good frames. `file` keeps that across restarts.

    `background` is the commissioned mean frame, which those first frames must agree with.
    """

    def __init__(
        self,
        polygon: np.ndarray,
        size: Size,
        file: Path | None = None,
        background: np.ndarray | None = None,
    ) -> None:
        belt = polygon_mask(polygon * _SIZE / size, _SIZE).astype(np.uint8)
        self._beside = cv2.dilate(belt, np.ones((5, 5), np.uint8)) == 0
        self._file, self._first = file, list[tuple[np.ndarray, float]]()
        self._commissioned = None if background is None else _detail(background[..., 1])
        self._landmarks: np.ndarray | None = None  # their detail, and 0 everywhere else
        self.sharpness = 0.0
        if file:
            with contextlib.suppress(OSError, BadZipFile, EOFError), np.load(file) as stored:
                self._landmarks, self.sharpness = stored["landmarks"], float(stored["sharpness"])

    def are_in_place(self, grey: np.ndarray, sharpness: float) -> bool:
        detail = _detail(grey)
        if self._landmarks is not None:
            return _matches(self._landmarks, detail)
        if self._commissioned is not None and not _matches(
            self._telling(self._commissioned), detail
        ):
            return False
        self._first.append((detail, sharpness))
        if len(self._first) == _LEARNED_FROM:
            self._learn()
        return True

    def _telling(self, detail: np.ndarray, unrest: np.ndarray | float = 0) -> np.ndarray:
        strength = cv2.blur(np.abs(detail), (7, 7))
        return detail * (self._beside & (strength > np.maximum(0.1, 1.5 * unrest)))

    def _learn(self) -> None:
        details, sharpnesses = zip(*self._first, strict=True)
        unrest = cv2.blur(np.std(details, axis=0), (7, 7))
        self._landmarks = self._telling(np.mean(details, axis=0), unrest)
        self.sharpness = float(np.median(sharpnesses))
        if self._file:
            with contextlib.suppress(OSError):  # a full disk: it is learned again after a restart
                self._file.parent.mkdir(parents=True, exist_ok=True)
                np.savez(self._file, landmarks=self._landmarks, sharpness=self.sharpness)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Edges, each about as strong as any other whatever the light."""
    small = cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 2.5)
    return np.tanh(detail / (2 * np.abs(detail).mean() + 0.5))


def _matches(landmarks: np.ndarray, detail: np.ndarray) -> bool:
    """With nothing fixed in view there is no telling, and that counts as in place."""
    known = landmarks != 0
    if known.mean() < _LEAST_LANDMARKS:
        return True
    padded = np.pad(detail, _SHAKE)
    best = cv2.matchTemplate(padded, landmarks, cv2.TM_CCORR).max()
    return bool(best > _LEAST_MATCH * np.linalg.norm(landmarks) * np.linalg.norm(detail[known]))
