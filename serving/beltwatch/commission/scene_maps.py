"""What stays and what changes in a camera's picture, whoever walks by."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.common.parallel import in_parallel
from beltwatch.common.sampling import spread
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.belt_view import small_size
from beltwatch.monitoring.health import Fault
from beltwatch.vision.filters import band, blurred, to_grey
from beltwatch.vision.geometry import Size, polygon_mask, size_of

T = TypeVar("T")
FEWEST_FRAMES = 20
_BLOCKS = 7  # of time: a passer-by is in few of them
_LEAST_LOAD, _LOAD_OVER_QUIET = 1.0, 2.5  # activity in grey levels, and against the quietest
_NOISE_LEFT_BY_BLUR = 0.33  # blurring shrinks noise far more than it shrinks lumps


@dataclass(frozen=True)
class SceneMaps:
    steady: np.ndarray  # the usual picture, in which a belt is streaked along its travel
    activity: np.ndarray  # by how many grey levels each place's detail changes
    is_noise: np.ndarray  # where all of that change is the sensor's

    @classmethod
    def of(cls, frames: Iterable[np.ndarray], size: Size) -> "SceneMaps":
        """From BGR frames in the order of time, which are brought to this size."""
        pictures = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
        ordered = np.sort(np.stack(pictures, axis=-1), axis=-1, kind="stable")
        quarter = len(pictures) // 4
        steady = ordered[..., quarter : len(pictures) - quarter].mean(axis=-1, dtype=np.float32)
        fixed = band(to_grey(steady), 1, 4)
        power = blurred(fixed * fixed, 8) + 1

        def change(picture: np.ndarray) -> np.ndarray:
            """Without what a flickering lamp makes of the fixed detail."""
            moved = band(to_grey(picture), 1, 4) - fixed
            moved -= fixed * blurred(moved * fixed, 8) / power
            return np.abs([moved, blurred(moved, 2)])

        blocks = np.array_split(np.arange(len(pictures)), min(_BLOCKS, len(pictures)))
        by_block = [np.mean([change(pictures[i]) for i in block], axis=0) for block in blocks]
        fine, coarse = (blurred(each, 1) for each in np.median(by_block, axis=0))
        return cls(steady, fine, coarse < _NOISE_LEFT_BY_BLUR * fine + 0.005)

    @property
    def least_load(self) -> float:
        """The activity from which a place is taken to carry lumps."""
        return max(_LEAST_LOAD, _LOAD_OVER_QUIET * float(np.percentile(self.activity, 5)))

    @property
    def shows_only_load(self) -> bool:
        return bool(((self.activity > _LEAST_LOAD) & ~self.is_noise).mean() > 0.9)

    def loaded_share(self, polygon: np.ndarray) -> float:
        return float((self.activity > self.least_load)[self._mask(polygon)].mean())

    def load_outside(self, polygon: np.ndarray) -> float:
        """As a share of the frame. A clock or an overlay's lines are too thin to be a load."""
        wide = cv2.morphologyEx(self.activity, cv2.MORPH_OPEN, np.ones((13, 13)))
        return float(((wide > self.least_load) & ~self._mask(polygon)).mean())

    def is_beside_the_load(self, polygon: np.ndarray) -> bool:
        return self.loaded_share(polygon) < 0.1 and self.load_outside(polygon) > 0.06

    def shows_motion(self, polygon: np.ndarray) -> bool:
        """A smooth belt shows little, so only noise alone, or a load elsewhere, says no."""
        is_noise = self.is_noise[self._mask(polygon)].mean() > 0.7
        return not (is_noise or self.is_beside_the_load(polygon))

    def _mask(self, polygon: np.ndarray) -> np.ndarray:
        return polygon_mask(polygon, size_of(self.activity))


def check_stills_move(
    belt: Belt, stills: Sequence[T], read: Callable[[T], np.ndarray], place: object
) -> None:
    """Refuses a polygon within which nothing changes, while a load passes outside it."""
    if len(stills) < FEWEST_FRAMES:
        return
    try:
        pictures = list(in_parallel(read, spread(stills, FEWEST_FRAMES)))
        size = size_of(pictures[0])
        polygon = belt.polygon(size) * np.divide(small_size(size), size)
    except (UserError, OSError):  # whatever reads a frame for its objects says so
        return
    if SceneMaps.of(pictures, small_size(size)).is_beside_the_load(polygon):
        raise UserError(f"{place}: {Fault.BESIDE.value.reason}")
