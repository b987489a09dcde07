"""Whether a camera that sends frames can see its belt."""

from collections import deque
from typing import Literal

import cv2
import numpy as np

from beltwatch.inference import blindness
from beltwatch.monitoring.surroundings import Surroundings

State = Literal["ok", "offline", "frozen", "dark", "covered", "blurred", "moved"]
STATES: tuple[State, ...] = ("offline", "ok", "frozen", "dark", "covered", "blurred", "moved")
REMEDIES = blindness.REMEDIES | {
    "ok": "",
    "offline": "no frames arrive. Check the camera's power, network, address and password.",
    "frozen": "the picture has stopped changing. Restart the camera.",
    "blurred": "the load is not sharp, or cannot be followed from one frame to the next. Clean and "
    "focus the lens, shorten the exposure, or raise the frame rate.",
    "moved": "the camera no longer looks where it did. Turn it back, or draw the belt again.",
}
_SETTLING_SECONDS = {"dark": 0.5, "covered": 0.5, "frozen": 0}  # others take a second
_LEAST_NOISE, _KEY_FRAME_CHANGE = 0.25, 3  # mean grey levels from one frame to the next
_LEAST_SHARPNESS, _SHARPNESS_LOST = 0.3, 0.55  # the second is a share of the camera's own


class Health:
    def __init__(
        self, polygon: np.ndarray, surroundings: Surroundings, frozen_seconds: float
    ) -> None:
        self.polygon, self.surroundings, self.frozen_seconds = polygon, surroundings, frozen_seconds
        self.state: State | None = None  # None until one is proved
        self._since: dict[bool | State, float] = {}
        self._sample: np.ndarray | None = None
        self._changes: deque[tuple[float, float]] = deque()  # when, and how much

    def update(self, picture: np.ndarray, grey: np.ndarray, seconds: float) -> State | None:
        """`grey` is the picture at a reduced size."""
        seen = self._look(picture, grey, seconds)
        if seen is None:
            return self.state
        # Faults that take turns are still a fault, so trouble as such has a clock too.
        clocks: tuple[bool, State] = (seen == "ok", seen)
        self._since = {key: self._since.get(key, seconds) for key in clocks}
        since = self._since[clocks[0] if self.state in ("ok", None) else seen]
        if seconds - since >= _SETTLING_SECONDS.get(seen, 1) - 1e-6:
            self.state = seen
        return self.state

    def interrupt(self) -> None:
        """After a gap in the frames, a state has to be proved again."""
        self.state, self._since = None, {}
        self._changes.clear()

    def _look(self, picture: np.ndarray, grey: np.ndarray, seconds: float) -> State | None:
        is_still = self._is_still(picture, seconds)
        if blind := blindness.blindness(picture, self.polygon):
            return "dark" if blind == "dark" else "covered"
        if is_still:  # say nothing until it has been so for long enough
            return "frozen" if seconds - self._changes[0][0] >= self.frozen_seconds else None
        own = sharpness(grey)
        if own < max(_LEAST_SHARPNESS, _SHARPNESS_LOST * self.surroundings.sharpness):
            return "blurred"
        return "ok" if self.surroundings.are_in_place(grey, own) else "moved"

    def _is_still(self, picture: np.ndarray, seconds: float) -> bool:
        """A stopped belt still shows sensor noise. A frozen picture changes only at key frames."""
        sample, before = picture[::8, ::8, 1].copy(), self._sample
        self._sample = sample
        self._changes.append((seconds, 0 if before is None else cv2.absdiff(sample, before).mean()))
        while len(self._changes) > 1 and self._changes[1][0] <= seconds - self.frozen_seconds:
            self._changes.popleft()
        amounts = np.array([amount for _, amount in self._changes])[1:]
        return not len(amounts) or (
            amounts.max() < _KEY_FRAME_CHANGE and np.median(amounts) < _LEAST_NOISE
        )


def sharpness(grey: np.ndarray) -> float:
    """Fine over coarse detail, in the median tile: a caption stays sharp when all else blurs."""

    def detail(picture: np.ndarray) -> np.ndarray:
        band = cv2.GaussianBlur(picture, (0, 0), 0.8) - cv2.GaussianBlur(picture, (0, 0), 1.6)
        return cv2.resize(np.abs(band), (8, 6), interpolation=cv2.INTER_AREA).ravel()

    picture = grey.astype(np.float32)
    fine, coarse = detail(picture), detail(cv2.pyrDown(cv2.pyrDown(picture)))
    telling = coarse >= np.median(coarse)
    return float(np.median(fine[telling] / (coarse[telling] + 1e-3)))
