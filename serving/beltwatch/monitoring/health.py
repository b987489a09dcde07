"""Answers one question over a window of the stream's own time: would an object be seen now?"""

from collections import deque
from collections.abc import Set
from dataclasses import dataclass
from enum import Enum
from typing import Literal, get_args

from beltwatch.inference import blindness

State = Literal[
    "offline", "ok", "frozen", "dark", "covered", "blurred", "moved",
    "unchecked", "misplaced", "doubtful",
]  # fmt: skip
STATES: tuple[State, ...] = get_args(State)  # as Modbus numbers them


@dataclass(frozen=True)
class Condition:
    state: State
    reason: str = ""  # the cause and its remedy


OK = Condition("ok")
OFFLINE = Condition(
    "offline", "no frames arrive. Check the camera's power, network, address and password."
)


class Fault(Enum):
    """What one frame can show to be wrong. Of several, the first here is the one reported."""

    DARK = Condition("dark", blindness.REMEDIES["dark"])
    BLANK = Condition("covered", blindness.REMEDIES["covered"])
    FROZEN = Condition("frozen", "the picture has stopped changing. Restart the camera.")
    MOVED = Condition(
        "moved", "the camera no longer looks where it did. Turn it back, or draw the belt again."
    )
    HIDDEN = Condition(
        "covered", "something hides the belt, or one side of it. Clean the lens, and run the belt."
    )
    BLURRED = Condition(
        "blurred", "the belt is out of focus. Clean and focus the lens, or shorten the exposure."
    )
    BESIDE = Condition(
        "misplaced",
        "nothing travels inside the belt polygon, while something does outside it. "
        "Draw the belt again.",
    )
    DAMAGED = Condition("unchecked", "frames arrive damaged. Check the network or the recording.")
    LOST = Condition(
        "unchecked",
        "each frame shows another load, so objects can pass between two. "
        "Raise the frame rate, or show more belt.",
    )
    BEHIND = Condition(
        "unchecked",
        "frames are checked seconds after they were taken. Check the network, or give this "
        "machine fewer or smaller streams.",
    )
    GAP = Condition(
        "unchecked",
        "belt passed with too few frames checked. Raise the frame rate or max_fps, check the "
        "network, or give this machine fewer or smaller streams.",
    )
    DOUBTS = Condition(
        "doubtful",
        "the model sees many objects too briefly for an alarm. Check the light and the frame "
        "rate, and mark this camera's alarms for the next model.",
    )


_RANKS: list[Fault | None] = list(Fault)
WINDOW_SECONDS = 1.5
_FIRST_VERDICT_SECONDS = 1.0
# The share of the window's frames from which a fault counts. A passer-by is gone before that.
_USUAL_SHARE, _BLIND_SHARE = 0.65, 0.33
_CLEARED_SHARE = 0.15
_SHARES = {Fault.DARK: _BLIND_SHARE, Fault.BLANK: _BLIND_SHARE, Fault.DAMAGED: _BLIND_SHARE}
# These have been judged over a time of their own already.
_AT_ONCE = {Fault.FROZEN, Fault.BESIDE, Fault.LOST, Fault.BEHIND, Fault.GAP, Fault.DOUBTS}


class Health:
    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._frames = deque[tuple[float, set[Fault]]]()
        self._began: float | None = None
        self._is_proved = False

    def update(self, seconds: float, faults: set[Fault], may_be_frozen: bool) -> Condition | None:
        """None until the first frames have proved something."""
        self._began = seconds if self._began is None else self._began
        self._frames.append((seconds, faults))
        while self._frames[0][0] <= seconds - WINDOW_SECONDS:
            self._frames.popleft()
        if seconds - self._began < _FIRST_VERDICT_SECONDS - 1e-6:
            return None
        self.fault = self._judge(faults)
        self._is_proved |= bool(self.fault) or not (may_be_frozen or faults)
        if not self._is_proved:
            return None
        return self.fault.value if self.fault else OK

    def _judge(self, latest: set[Fault]) -> Fault | None:
        def share_with(faults: Set[Fault | None]) -> float:
            return sum(not faults.isdisjoint(own) for _, own in self._frames) / len(self._frames)

        if not any(own for _, own in self._frames):
            return None
        present = [fault for fault in Fault if fault in latest]
        proved = [
            fault
            for fault in present
            if fault in _AT_ONCE or share_with({fault}) >= _SHARES.get(fault, _USUAL_SHARE)
        ]
        lingers = self.fault and self.fault not in _AT_ONCE
        if lingers and share_with({self.fault}) > _CLEARED_SHARE:
            is_waning = self.fault not in latest and share_with({self.fault}) < _USUAL_SHARE
            return min(proved if proved and is_waning else [*proved, self.fault], key=_RANKS.index)
        if proved:
            return proved[0]
        # Faults that take turns are still a fault.
        if share_with(set(Fault) - _AT_ONCE) >= _USUAL_SHARE:
            return present[0] if present else self.fault
        return None
