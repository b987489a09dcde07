"""Measures how far the belt has travelled, in lengths of the stretch that the camera sees."""

import cv2
import numpy as np

from beltwatch.vision.geometry import Size, scaling, size_of, warp_image
from beltwatch.vision.view import View

_VIEW = View(width=192, height=96, margin=0)
_PADDED = (384, 160)  # so that no shift wraps around
_LEAST_PIXELS = 7  # a smaller shift reads too large
_LEAST_MATCH, _LEAST_PROMINENCE = 0.14, 6.0
_LOOKS_THE_SAME = 0.6
_OTHER_LOAD, _LOST_SECONDS = 1.5, 3  # grey levels of change, over most of the belt
_MOST_TURN = np.cos(np.radians(35))


class Odometer:
    def __init__(self, polygon: np.ndarray, size: Size) -> None:
        self._matrix, self._size = _VIEW.matrix(polygon, size), size
        self.to_belt = scaling(1 / _VIEW.width, 1 / _VIEW.height) @ self._matrix  # frame -> 0..1
        self.position, self._velocity, self._heading = np.zeros(2), np.zeros(2), np.zeros(2)
        self._measured = -np.inf  # when
        self._patches: np.ndarray = np.zeros((12, 24), np.float32)
        self._lost_seconds = 0.0
        self.is_lost = False  # the load keeps changing, but cannot be followed
        self._last: tuple[np.ndarray, float] | None = None
        self._anchor: tuple[np.ndarray, float] | None = None  # when the position last changed
        self._fixtures = np.zeros(_VIEW.size[::-1], np.float32)

    def advance(self, grey: np.ndarray, seconds: float) -> bool:
        """Takes the frame in grey, at any scale. Returns whether the belt is running."""
        matrix = self._matrix @ scaling(*np.divide(self._size, size_of(grey)))
        view = warp_image(grey, matrix, _VIEW.size).astype(np.float32)
        last, now = self._last, (_detail(view), seconds)
        self._last = now
        is_running = self._follow(last, now)
        self._check_grip(view, seconds - last[1] if last else 0, self._measured == seconds)
        return is_running

    def _follow(self, last: tuple[np.ndarray, float] | None, now: tuple[np.ndarray, float]) -> bool:
        seconds = now[1]
        if last is None or self._anchor is None:
            self._anchor = now
            return False
        # A slow belt moves too little from one frame to the next, but enough since the anchor.
        is_creeping = False
        for picture, then in [last] if self._anchor is last else [last, self._anchor]:
            shift = self._shift(picture, now[0])
            if shift is not None and not self._is_possible(shift, seconds):
                continue
            is_creeping |= shift is not None
            if shift is not None and abs(shift * _VIEW.size).max() >= _LEAST_PIXELS:
                self._velocity = shift / max(seconds - then, 0.02)
                self._measured = seconds
                self._heading += 0.1 * (shift / np.linalg.norm(shift) - self._heading)
                self._fixtures += 0.05 * (now[0] - self._fixtures)
                break
        else:
            if is_creeping or _look_the_same(last[0], now[0]):
                if seconds - self._anchor[1] > 1:
                    self._velocity = np.zeros(2)
                return bool(self._velocity.any())
            shift = self._velocity * (seconds - last[1])  # nothing to go by: keep the last speed
        self.position, self._anchor = self.position + shift, now
        return bool(shift.any())

    def _check_grip(self, view: np.ndarray, elapsed: float, is_measured: bool) -> None:
        """Without travel no object is confirmed, and that must not pass for a clear belt."""
        patches = cv2.resize(view, size_of(self._patches), interpolation=cv2.INTER_AREA)
        change = patches - self._patches * (patches.mean() / (self._patches.mean() + 1e-6))
        self._patches = patches
        is_slipping = not is_measured and np.median(np.abs(change)) > _OTHER_LOAD
        step = min(elapsed, 1) * (1 if is_slipping else -2)
        self._lost_seconds = float(np.clip(self._lost_seconds + step, 0, _LOST_SECONDS))
        self.is_lost = (
            self._lost_seconds > 0 if self.is_lost else self._lost_seconds == _LOST_SECONDS
        )

    def _shift(self, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
        """Where the first picture turns up in the change: fixtures cancel out of that."""
        load, change = before - 0.9 * self._fixtures, after - before
        spectra = cv2.mulSpectrums(_spectrum(change), _spectrum(load), 0, conjB=True)
        matches = cv2.idft(spectra, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
        _, peak, _, place = cv2.minMaxLoc(matches)
        half = np.array(_PADDED) // 2
        pixels = (place + half) % _PADDED - half
        least = _LEAST_MATCH * np.linalg.norm(load) * np.linalg.norm(change)
        if peak <= max(least, _LEAST_PROMINENCE * matches.std()) or not pixels.any():
            return None
        return pixels / _VIEW.size

    def _is_possible(self, shift: np.ndarray, seconds: float) -> bool:
        """A belt never turns, and reverses only after a stop."""
        if seconds - self._measured < 0.5 and _cosine(shift, self._velocity) < _MOST_TURN:
            return False
        if np.linalg.norm(self._heading) > 0.5 and abs(_cosine(shift, self._heading)) < _MOST_TURN:
            self._heading *= 0.98  # unless it was the heading that was wrong
            return False
        return True


def _detail(view: np.ndarray) -> np.ndarray:
    """Of unit energy, so that a flickering lamp changes nothing."""
    detail = cv2.GaussianBlur(view, (0, 0), 0.8) - cv2.GaussianBlur(view, (0, 0), 3)
    limit = 6 * np.abs(detail).mean()  # one caption must not outweigh the load
    detail = detail.clip(-limit, limit)
    return detail / (np.linalg.norm(detail) + 1e-6)


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _look_the_same(before: np.ndarray, after: np.ndarray) -> bool:
    """As a whole, and in each part: on a bare belt, one object is all that changes."""
    change = cv2.blur(np.abs(after - before), (7, 7))
    is_even = change.max() < max(4 * change.mean(), 1.5 * np.abs(after).mean())
    return bool(is_even and (after * before).sum() > _LOOKS_THE_SAME)


def _spectrum(picture: np.ndarray) -> np.ndarray:
    right, bottom = np.subtract(_PADDED, _VIEW.size).tolist()
    return cv2.dft(cv2.copyMakeBorder(picture, 0, bottom, 0, right, cv2.BORDER_CONSTANT))
