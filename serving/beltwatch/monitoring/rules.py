"""What to do about an object, by its class and size."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from beltwatch.common.names import class_key

Action = Literal["log", "warn", "stop"]
ACTIONS: tuple[Action, ...] = ("log", "warn", "stop")  # weakest first
OTHER_CLASSES = "default"


class FromSize(BaseModel):
    """Each is an object's length, in millimetres, from which it holds. Smaller ones are logged."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    stop_from_mm: NonNegativeFloat | None = None
    warn_from_mm: NonNegativeFloat | None = None


Rules = dict[str, Action | FromSize]


def action_for(rules: Rules, label: str, length_mm: float | None) -> Action:
    """An object that could not be measured counts as large."""
    size_mm = math.inf if length_mm is None else length_mm
    by_name = {class_key(name): rule for name, rule in rules.items()}
    rule = by_name.get(class_key(label), by_name.get(OTHER_CLASSES, "stop"))
    if not isinstance(rule, FromSize):
        return rule
    if rule.stop_from_mm is not None and size_mm >= rule.stop_from_mm:
        return "stop"
    return "warn" if rule.warn_from_mm is not None and size_mm >= rule.warn_from_mm else "log"
