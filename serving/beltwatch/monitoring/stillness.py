"""Tells a picture that has frozen from a belt that has stopped.

Cameras denoise, so neighbouring frames of a stopped belt are nearly equal. But its pixels never
stop drifting, while a frozen picture changes only around the encoder's key frames.
A load that stops dead from one frame to the next has frozen too.
"""

import statistics
from collections import deque

import numpy as np

_DRIFT_SECONDS = 0.39
_LEAST_DRIFT = 0.015  # of the pixels: real stopped belts have 0.1, frozen pictures up to 0.01
_KEY_FRAME_SECONDS = 1.1  # for which one can disturb a frozen picture
_BUSY = 0.1  # of the pixels change between two frames when a load passes
# Shares of that change. No belt stops from one frame to the next.
_REPEAT, _STILL_REPEATING = 0.06, 0.35
_SHARPENING = 0.7  # grey levels a frame, by which an encoder goes on refining a frozen picture
_SHARPENING_SECONDS = 5


def _share_changed(change: np.ndarray) -> float:
    return np.count_nonzero(change > 1) / change.size


class Stillness:
    def __init__(self, frozen_seconds: float) -> None:
        self._frozen_seconds = frozen_seconds
        self._samples = deque[tuple[float, np.ndarray]]()
        self._still_since: float | None = None
        self._last_still = 0.0
        self._fresh = deque([(0.0, 0.0)], maxlen=2)  # two changes, since one may be a key frame's
        self._fresh_seconds = 0.0
        self._repeat_amounts = deque[float](maxlen=9)
        self._has_stopped_dead = False
        self.is_repeat = False  # the last frame was its predecessor over again
        self.has_rested = False  # repeats went on so long that only its drift can tell

    @property
    def is_still(self) -> bool:
        return self._still_since is not None

    @property
    def is_frozen(self) -> bool:
        if self._has_stopped_dead:
            return True
        if self._still_since is None:
            return False
        return self._last_still - self._still_since >= self._frozen_seconds - 1e-6

    def add(self, sample: np.ndarray, seconds: float, is_running: bool) -> None:
        """`sample` holds some of the belt's own pixels, not averaged."""
        sample, samples = sample.astype(np.int16), self._samples
        if samples and samples[-1][1].shape != sample.shape:
            samples.clear()
        if samples:
            self._check_repeat(np.abs(sample - samples[-1][1]), seconds, is_running)
        samples.append((seconds, sample))
        while len(samples) > 1 and samples[1][0] <= seconds - _DRIFT_SECONDS:
            samples.popleft()
        then, earlier = samples[0]
        if seconds - then < _DRIFT_SECONDS:
            return
        if _share_changed(np.abs(sample - earlier)) < _LEAST_DRIFT:
            self._still_since = then if self._still_since is None else self._still_since
            self._last_still = seconds
        elif seconds - self._last_still > _KEY_FRAME_SECONDS:
            self._still_since = None

    def _check_repeat(self, change: np.ndarray, seconds: float, is_running: bool) -> None:
        share, amount = _share_changed(change), float(change.mean())
        usual_share, usual_amount = map(min, zip(*self._fresh, strict=True))
        if self.is_repeat:  # a key frame changes many pixels, but each by little
            is_repeat = amount < _STILL_REPEATING * usual_amount
        else:
            self._repeat_amounts.clear()
            is_repeat = is_running and usual_share > _BUSY and amount < _REPEAT * usual_amount
        self._repeat_amounts.append(amount)

        overdue = seconds - self._fresh_seconds - self._frozen_seconds
        is_long = is_repeat and overdue > 0
        is_faint = is_long and statistics.median(self._repeat_amounts) < _SHARPENING
        self._has_stopped_dead = is_faint and overdue < _SHARPENING_SECONDS
        self.has_rested = is_long and not self._has_stopped_dead
        self.is_repeat = is_repeat and not self.has_rested
        if not self.is_repeat:
            self._fresh.append((share, amount))
            self._fresh_seconds = seconds
