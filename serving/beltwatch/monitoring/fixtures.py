"""What is fixed in the picture: it has looked the same while the belt ran past it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from beltwatch.vision.filters import band, likeness
from beltwatch.vision.geometry import size_of

_MEMORY_SECONDS = 30
_PROOF_SECONDS = 0.5  # of running, once its direction is known
_SAME_LOOK = 0.7  # correlation
_MARGIN = 2  # pixels around a box, so that its outline counts


@dataclass(frozen=True)
class Patch:
    """The look of one box in one frame."""

    rows: slice
    columns: slice
    detail: np.ndarray


@dataclass(frozen=True)
class Fixtures:
    """As of one frame. Pictures are the whole frame, small and grey; boxes are in shares of it."""

    mean: np.ndarray | None = None  # the first frame, until the belt has run
    commissioned: np.ndarray | None = None
    running_seconds: float = 0
    now: np.ndarray | None = None
    is_remembered: bool = False  # from before this watch began

    @classmethod
    def remembered(cls, mean: np.ndarray | None, commissioned: np.ndarray | None) -> Self:
        known = commissioned if mean is None else mean
        if known is None:
            return cls()
        return cls(known, commissioned, _MEMORY_SECONDS, is_remembered=True)

    @property
    def are_proved(self) -> bool:
        return self.running_seconds >= _PROOF_SECONDS

    def showing(self, grey: np.ndarray) -> Self:
        is_usable = self.mean is not None and self.mean.shape == grey.shape
        return replace(self, now=grey) if is_usable else type(self)(grey, now=grey)

    def learning(self, grey: np.ndarray, elapsed: float) -> Self:
        """From a frame of the running belt."""
        known, elapsed = self.showing(grey), min(elapsed, 1)
        assert known.mean is not None
        seconds = min(known.running_seconds + elapsed, _MEMORY_SECONDS)
        weight = np.float32(elapsed / (seconds + _PROOF_SECONDS))
        return replace(
            known, mean=known.mean + weight * (grey - known.mean), running_seconds=seconds
        )

    def patch(self, box: np.ndarray) -> Patch:
        corners = box * np.tile(size_of(self._detail), 2) + np.array([-1, -1, 1, 1]) * _MARGIN
        left, top, right, bottom = corners.clip(0).round().astype(int).tolist()
        rows, columns = slice(top, bottom), slice(left, right)
        return Patch(rows, columns, self._detail[rows, columns].copy())

    def include(self, patch: Patch) -> bool:
        """Whether it looks as that place has looked all along."""
        return any(_shows(detail, patch) for detail in self._known_details)

    def still_show(self, patch: Patch) -> bool:
        return _shows(self._detail, patch)

    @cached_property
    def _detail(self) -> np.ndarray:
        assert self.now is not None
        return _detail_of(self.now)

    @cached_property
    def _known_details(self) -> list[np.ndarray]:
        return [_detail_of(known) for known in (self.mean, self.commissioned) if known is not None]


def _detail_of(grey: np.ndarray) -> np.ndarray:
    return band(grey, 0.8, 3)


def _shows(detail: np.ndarray, patch: Patch) -> bool:
    there = detail[patch.rows, patch.columns]
    return there.shape == patch.detail.shape and likeness(there, patch.detail) > _SAME_LOOK
