"""Measures the belt's travel, in lengths of the stretch that the camera sees.

What changed between two frames turns up again, shifted, in the next change. Only travel favours
one shift over its opposite: noise, flicker, clocks and shaking overlays favour neither. So the
difference between the two is summed over a second, which shows even a smooth belt in haze.
"""

from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from beltwatch.vision.filters import band, lane_means
from beltwatch.vision.geometry import scaling, translation, warp_image

VIEW_SIZE = (160, 96)  # of the rectified belt that it is given
_PADDED = (256, 144)  # room for shifts of 0.8 of the view's length
_NO_SHIFT = np.array(_PADDED) // 2 - 1  # its place in a map of shifts
# Puts no shift in the middle of the map, as fftshift would.
_CENTRED = (1j * (-1) ** np.indices((_PADDED[1], _PADDED[0] // 2 + 1)).sum(axis=0)).astype("c8")
_NEAR_SHIFTS = np.s_[41:102, 77:178]  # where chance matches are strongest
_QUICK_SECONDS, _SLOW_SECONDS = 0.06, 0.4  # between the frames that are compared
_MEMORY_SECONDS = 1.0
# In standard deviations. Stopped belts reach 6, and the faintest running one has 9.
_LEAST_PROMINENCE = 8
_PLAIN_PROMINENCE = 14  # one step this clear needs no others, so a stop shows at once
_MOST_FROM_ONE_STEP = 7  # unless it is plain
_BUSY = 0.5  # of an evened-out change, which is about 1 where anything changes
_EXACT_PIXELS = 6  # a smaller shift reads too large
_UNSEEN_PIXELS = 2  # a smaller one may not show at all
_LEAST_CHANGE = 0.1  # grey levels: less is rounding, and is not amplified
_OTHER_LOAD = 1.5  # grey levels by which a patch changes when other lumps fill it
_LOST_SECONDS = 2


@dataclass(frozen=True)
class Travel:
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # zero unless measured now
    speed: float | None = None  # when it last ran
    lane_matches: np.ndarray | float = 0  # how well each lane's last step agrees with the travel
    is_slipping: bool = False  # the load has changed, but could not be followed
    is_lost: bool = False  # that has gone on for a while

    @property
    def is_running(self) -> bool:
        return bool(self.velocity.any())


@dataclass(frozen=True)
class _Change:
    picture: np.ndarray
    spectrum: np.ndarray
    seconds: float  # between its two frames
    is_busy: bool


class Correlator:
    """Finds the shift between frames that are at least `interval` apart."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.forget()

    def forget(self) -> None:
        self.shift: np.ndarray | None = None  # pixels in `lag` seconds, if there is travel
        self.lag = self._interval
        self._last: tuple[np.ndarray, float] | None = None
        self._changes = deque[_Change](maxlen=2)
        self._evidence: np.ndarray | None = None  # for each shift
        self._was_plain = False

    @property
    def velocity(self) -> np.ndarray:
        return np.zeros(2) if self.shift is None else self.shift / VIEW_SIZE / self.lag

    def add(self, detail: np.ndarray, seconds: float) -> None:
        if self._last and seconds - self._last[1] < self._interval:
            return
        last, self._last = self._last, (detail, seconds)
        if last is None:
            return
        self._changes.append(_change(detail - last[0], seconds - last[1]))
        before, after = self._changes[0], self._changes[-1]
        if before is not after and 0.5 < after.seconds / before.seconds < 2:  # not across a gap
            self.shift = _peak(self._gather(before, after))

    def lane_matches(self, velocity: np.ndarray) -> np.ndarray | float:
        if len(self._changes) < 2 or not velocity.any():
            return 0
        before, after = self._changes
        shift = velocity * VIEW_SIZE * after.seconds
        ahead, back = (
            warp_image(before.picture, translation(*way), VIEW_SIZE, fill=0)
            for way in (shift, -shift)
        )
        return lane_means((ahead - back) * after.picture)

    def _gather(self, before: _Change, after: _Change) -> np.ndarray:
        lag, shifts = (before.seconds + after.seconds) / 2, _shift_map(before, after)
        shifts = shifts / _deviation(shifts)
        is_busy = before.is_busy and after.is_busy
        is_plain = is_busy and shifts.max() >= _PLAIN_PROMINENCE
        if not is_plain:  # in a thrifty stream, two lone blocks may match by chance
            shifts = _MOST_FROM_ONE_STEP * np.tanh(shifts / _MOST_FROM_ONE_STEP)
        stretch = self.lag / lag
        if self._evidence is None or is_plain or self._was_plain or not 0.6 < stretch < 1.6:
            self._evidence, self.lag = shifts, lag
        else:
            if abs(stretch - 1) > 0.02:  # frames come unevenly
                centre = _NO_SHIFT + 0.5
                zoom = translation(*centre) @ scaling(stretch, stretch) @ translation(*-centre)
                shifts = warp_image(shifts, zoom, (_PADDED[0] - 1, _PADDED[1] - 1), fill=0)
            kept = np.exp(-min(lag / _MEMORY_SECONDS, 0.25))
            self._evidence = np.float32(kept) * self._evidence + shifts
        self._was_plain = is_plain
        return self._evidence


def _change(difference: np.ndarray, seconds: float) -> _Change:
    """Evened out over places and sizes, so that no caption, streak or weave outweighs the rest."""
    strength = np.sqrt(np.abs(cv2.blur(difference * difference, (15, 15))))
    picture = difference / (strength + _LEAST_CHANGE)
    spectrum = np.fft.rfft2(picture, _PADDED[::-1])
    return _Change(
        picture, spectrum / np.sqrt(np.abs(spectrum) + 1e-3), seconds, _spread(picture) > _BUSY
    )


def _shift_map(before: _Change, after: _Change) -> np.ndarray:
    """How much better each shift matches than its opposite."""
    one_way = (after.spectrum * before.spectrum.conj()).imag
    return np.fft.irfft2(one_way * _CENTRED)[1:, 1:]


def _spread(values: np.ndarray) -> float:
    return cv2.norm(values) / values.size**0.5


def _deviation(shifts: np.ndarray) -> float:
    return max(_spread(shifts[_NEAR_SHIFTS]), _spread(shifts)) + 1e-9


def _peak(shifts: np.ndarray) -> np.ndarray | None:
    if shifts.max() < _LEAST_PROMINENCE * max(_deviation(shifts), 1):
        return None
    x, y = cv2.minMaxLoc(shifts)[3]
    around = cv2.getRectSubPix(shifts, (3, 3), (x, y)).clip(0)
    offset = np.array([around.sum(axis=0), around.sum(axis=1)]) @ [-1, 0, 1] / around.sum()
    return np.array([x, y]) + offset - _NO_SHIFT


class Odometer:
    """Takes the rectified belt in grey. `mask` says which of its pixels count.

    A load fills at least `load_share` of the view; a passer-by fills less.
    """

    def __init__(
        self, mask: np.ndarray, speed: float | None = None, load_share: float = 0.3
    ) -> None:
        self._mask, self._load_share = mask.astype(np.float32), load_share
        self._quick, self._slow = Correlator(_QUICK_SECONDS), Correlator(_SLOW_SECONDS)
        self._patches: tuple[np.ndarray, float] | None = None
        self._lost_seconds = 0.0
        self.travel = Travel(speed=speed)

    def advance(self, view: np.ndarray, seconds: float) -> Travel:
        if self._patches and seconds - self._patches[1] < _QUICK_SECONDS:
            return self.travel
        velocity = self._measure(band(view, 0.7, 3) * self._mask, seconds).velocity
        patches = cv2.resize(view * self._mask, (20, 12), interpolation=cv2.INTER_AREA)
        before, then = self._patches or (patches, seconds)
        self._patches = patches, seconds
        is_slipping = not velocity.any() and self._shows_other_load(before, patches)
        self.travel = Travel(
            velocity,
            float(np.linalg.norm(velocity)) or self.travel.speed,
            self._quick.lane_matches(velocity),
            is_slipping,
            self._is_lost(is_slipping, seconds - then),
        )
        return self.travel

    def _measure(self, detail: np.ndarray, seconds: float) -> Correlator:
        """The quick one notices starts and stops; the slow one measures a slow belt."""
        quick, slow = self._quick, self._slow
        quick.add(detail, seconds)
        if quick.shift is not None and np.linalg.norm(quick.shift) >= _EXACT_PIXELS:
            slow.forget()
            return quick
        slow.add(detail, seconds)
        if slow.shift is None:
            return quick
        is_creeping = np.linalg.norm(slow.shift) * quick.lag / slow.lag < _UNSEEN_PIXELS
        return slow if is_creeping or quick.shift is not None else quick

    def _shows_other_load(self, before: np.ndarray, after: np.ndarray) -> bool:
        change = after - before * (after.mean() / (before.mean() + 1e-6))  # a lamp may flicker
        has_changed = np.abs(band(change, 0.3, 2)) > _OTHER_LOAD
        return bool(has_changed.mean() > self._load_share)

    def _is_lost(self, is_slipping: bool, elapsed: float) -> bool:
        step = min(elapsed, 1) * (1 if is_slipping else -2)
        self._lost_seconds = float(np.clip(self._lost_seconds + step, 0, _LOST_SECONDS))
        if self.travel.is_lost:
            return self._lost_seconds > 0
        return self._lost_seconds == _LOST_SECONDS
