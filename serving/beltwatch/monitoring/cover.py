"""Notices mud, or anything else, that hides a lane of the belt along its whole length.

A lane must still show what it showed a moment ago, if further along, and must not have faded to
nothing. One that fails this is hidden, until it is seen to travel or to keep changing.
"""

import cv2
import numpy as np

from beltwatch.monitoring.memory import ViewMemory
from beltwatch.monitoring.travel import Travel
from beltwatch.vision.filters import LANES, band, lane_means
from beltwatch.vision.geometry import halved

# Grey levels of detail. The barest real belt has 0.4, and strong sensor noise 0.15.
_BLANK, _FAINT = 0.25, 0.8
_CELLS = (5, LANES)
_TELLING = 1.4  # fainter detail may be the encoder's, which it replaces as it likes
_FADED = 0.3  # of a lane's usual detail
_LEAST_MATCH = 0.3  # correlation, at the best shift along the belt
_CHANGING = 0.8  # of a lane's detail, from one frame to the next
_TRAVELS = 0.05  # correlation over a second; a lane of noise stays under 0.03
_SETTLING_SECONDS = 0.25  # for which the last sight of a lane still reads as travel
_STEADY_SECONDS = 0.3
# A lane's usual detail is that of its barer times: objects must not raise it.
_LEARNING_SECONDS, _FALLING_SECONDS, _RISING_SECONDS = 5, 30, 600


class Cover:
    def __init__(self, mask: np.ndarray, memory: ViewMemory, background: np.ndarray | None) -> None:
        """`background` is the commissioned mean frame, cut as the views will be."""
        inner = cv2.erode(halved(mask.astype(np.uint8), 2), np.ones((3, 3)), borderValue=(0,))
        self._mask = inner.astype(np.float32)
        self._cell_shares = cv2.resize(self._mask, _CELLS, interpolation=cv2.INTER_AREA) + 1e-3
        self._is_in_frame = self._cell_shares > 0.3
        self._memory = memory
        if memory.lane_detail is None and background is not None:
            memory.lane_detail = self._strength(self._detail(background))
        self._learning_seconds = _LEARNING_SECONDS if memory.lane_detail is None else 0.0
        self._has_shown_belt = False
        self._previous = np.zeros_like(self._mask)
        self.forget()

    def forget(self) -> None:
        """After a time without pictures, the belt may hold anything."""
        self._last_seen: np.ndarray | None = None
        self._steady: np.ndarray | None = None  # a short mean, in which noise fades
        self._suspect_seconds = np.zeros(LANES)
        self._travel_since = np.zeros(LANES)  # the evidence for it, since a lane became suspect

    def is_hidden(self, view: np.ndarray, travel: Travel, elapsed: float) -> bool:
        detail = self._detail(view)
        if self._last_seen is None or self._steady is None:
            self._last_seen, self._steady = detail.copy(), detail.copy()
        before, self._previous = self._previous, detail
        if self._has_only_been_blank(detail, travel, elapsed):
            return True

        strength, last_strength = self._strength(detail), self._strength(self._last_seen)
        usual = strength if self._memory.lane_detail is None else self._memory.lane_detail
        is_telling = np.maximum(strength, last_strength) > _TELLING
        is_replaced = is_telling & (_best_matches(self._last_seen, detail) < _LEAST_MATCH)
        if self._learning_seconds > 0:
            self._learning_seconds -= elapsed
            usual = np.where(is_replaced, usual, np.minimum(usual, strength))
        has_dropped = strength < _FADED * usual
        has_faded = has_dropped & (strength < _FAINT)
        # Mud holds still. A belt too fast or too faint to match keeps changing, with its detail.
        keeps_detail = ~has_faded & (strength > np.minimum(last_strength / 2, _FAINT))
        is_changing = keeps_detail & (self._strength(detail - before) > _CHANGING * strength)
        evidence = np.maximum(travel.lane_matches, is_changing)
        travels = self._travels(has_dropped | is_replaced, evidence, elapsed)
        in_doubt = (has_faded | is_replaced) & ~travels

        seen = np.repeat(~in_doubt, len(detail) // LANES)
        self._last_seen[seen] = detail[seen]
        # A lane that travels has less detail because its load has gone.
        pace = min(elapsed, 1) / np.where(strength < usual, _FALLING_SECONDS, _RISING_SECONDS)
        weight = np.where(travels & (strength < usual), 1, ~in_doubt * pace)
        self._memory.lane_detail = usual + weight * (strength - usual)
        return bool((in_doubt & ~is_changing).any())

    def _has_only_been_blank(self, detail: np.ndarray, travel: Travel, elapsed: float) -> bool:
        if self._has_shown_belt:
            return False
        assert self._steady is not None
        cv2.accumulateWeighted(detail, self._steady, min(1, elapsed / _STEADY_SECONDS))
        inner_lanes = self._strength(self._steady)[1:-1]  # the outer ones show the mud's own edge
        self._has_shown_belt = travel.is_running or bool((inner_lanes > 2 * _BLANK).any())
        return not self._has_shown_belt and bool((inner_lanes < _BLANK).all())

    def _travels(self, is_suspect: np.ndarray, evidence: np.ndarray, elapsed: float) -> np.ndarray:
        self._suspect_seconds = is_suspect * (self._suspect_seconds + elapsed)
        counts = self._suspect_seconds > _SETTLING_SECONDS + elapsed
        gain = min(elapsed, 1) * (evidence - self._travel_since)
        self._travel_since = counts * (self._travel_since + gain)
        return self._travel_since > _TRAVELS

    def _detail(self, view: np.ndarray) -> np.ndarray:
        return band(halved(view, 2), 0.6, 1.9) * self._mask

    def _strength(self, detail: np.ndarray) -> np.ndarray:
        """Over most of each lane's length, so that one object on a bare belt changes nothing."""
        cells = cv2.resize(np.abs(detail), _CELLS, interpolation=cv2.INTER_AREA) / self._cell_shares
        ordered = np.sort(np.where(self._is_in_frame, cells, np.inf), axis=1)
        counts = self._is_in_frame.sum(axis=1)
        return np.where(counts, ordered[np.arange(LANES), counts // 2], 0)


def _best_matches(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    length = 2 * before.shape[1]
    spectra = np.fft.rfft(after, length) * np.fft.rfft(before, length).conj()
    best = np.fft.irfft(spectra.reshape(LANES, -1, spectra.shape[1]).sum(axis=1)).max(axis=1)
    energy = np.sqrt(lane_means(before**2) * lane_means(after**2)) * before.size / LANES
    return best / (energy + 1e-6)
