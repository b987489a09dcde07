"""What a training leaves beside its weights. A cached stage logs nothing, so the gate logs this."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Training:
    recipe: str  # a hash of the settings, data and code
    params: dict[str, Any]
    mlflow_run_id: str
    history: dict[int, dict[str, float]] = field(default_factory=dict)  # by epoch
