"""What training and export leave beside a model. A cached stage logs nothing, so the gate does."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Training:
    recipe: str  # a hash of the settings, data and code
    params: dict[str, Any]
    mlflow_run_id: str
    history: dict[int, dict[str, float]] = field(default_factory=dict)  # by epoch
    device: str | None = None
    memory_mb: float | None = None  # the peak: of the GPU's memory, or on a CPU of the process

    @property
    def seconds(self) -> float:
        return sum(metrics.get("epoch_seconds", 0) for metrics in self.history.values())


@dataclass(frozen=True)
class NetworkSummary:
    """What work/NAME/anatomy.json holds."""

    parameters: int
    gflops: float
    size_mb: float  # of model.onnx
    heat: dict[str, str]  # by title, a row of validation pictures as a data URL
