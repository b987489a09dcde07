"""What params.yaml may hold. Plain dataclasses, so that a bare GPU image can import them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from beltwatch.common.section import Section
from beltwatch.vision.view import View


def _within(default: Any, low: float, high: float | None = None) -> Any:
    return field(default=default, metadata={"ge": low, "le": high})


@dataclass(frozen=True)
class Data(Section):
    train_cameras: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Split(Section):
    val: float = _within(0.15, 0.01, 0.45)
    test: float = _within(0.15, 0.01, 0.45)


@dataclass(frozen=True)
class Mvda(Section):
    """The CAFOD paper's ranges (section 3.3), each multiplied by `strength`."""

    strength: float = _within(0.5, 0, 2)
    perspective: float = _within(0.001, 0, 0.001)
    shear_degrees: float = _within(10.0, 0, 20)
    rotation_degrees: float = _within(15.0, 0, 180)
    translation: float = _within(0.1, 0, 0.25)


@dataclass(frozen=True)
class Augment(Section):
    seed: int = _within(0, 0)
    mvda: Mvda = field(default_factory=Mvda)
    flip: bool = True
    quarter_turn: float = _within(0.15, 0, 1)
    stretch: float = _within(1.35, 1, 3)
    squeeze: float = _within(0.3, 0, 1)
    balance: float = _within(0.5, 0, 1)
    paste: float = _within(0.5, 0, 1)
    clutter: float = _within(0.4, 0, 1)
    grey: float = _within(0.5, 0, 1)
    degrade: float = _within(0.5, 0, 1)
    overlay: float = _within(0.15, 0, 1)
    mosaic: float = _within(0.0, 0, 1)


@dataclass(frozen=True)
class _Candidate(Section):
    view: View = field(default_factory=View)
    augment: Augment = field(default_factory=Augment)  # the workspace's, with its own changes
    belt_filter: bool = True

    @property
    def starts_from(self) -> str | None:
        """The name or path of the weights or model that training starts from."""
        return None


@dataclass(frozen=True)
class Cafod(_Candidate):
    detector: Literal["cafod"] = "cafod"
    preset: Literal["edge", "fast", "paper"] = "edge"
    backbone: str = "convnext_pico.d1_in1k"
    weights: str | None = "imagenet"
    epochs: int = _within(28, 0)
    max_minutes: float | None = _within(None, 0.01)
    batch: int = _within(8, 2)
    learning_rate: float = _within(0.001, 1e-6, 1)
    queries: int = _within(32, 1, 900)
    channels: int = field(default=96, metadata={"ge": 16, "le": 512, "multiple_of": 16})
    layers: int = _within(2, 1, 6)
    int8: bool = False
    mvda: bool = True
    cfp: bool = True
    cbal: bool = True
    vfl: bool = True
    one_to_many: bool = True
    dense_score: bool = True

    def __post_init__(self) -> None:
        if self.preset == "paper" and self.dense_score:
            raise ValueError("preset paper has no dense head: take dense_score out")
        if self.preset == "paper" and min(self.view.size) < 96:  # one row of cells exports wrongly
            raise ValueError("preset paper needs a view of at least 96 pixels a side")
        if not self.mvda:
            object.__setattr__(self, "augment", replace(self.augment, mvda=Mvda(strength=0)))

    @property
    def starts_from(self) -> str | None:
        return self.weights


@dataclass(frozen=True)
class Yolo(_Candidate):
    detector: Literal["yolo"] = "yolo"
    model: str = "yolo26n.yaml"
    epochs: int = _within(20, 1)
    batch: int = _within(16, 2)
    ultralytics: dict[str, Any] = field(default_factory=dict)

    @property
    def starts_from(self) -> str | None:
        return self.model


@dataclass(frozen=True)
class LightYolo(_Candidate):
    detector: Literal["light-yolo"] = "light-yolo"
    preset: Literal["light", "yolov5s"] = "light"
    frelu: bool = True
    small_head: bool = True
    scheme: int | None = _within(14, 1, 15)
    attention: Literal["eca", "ca", "cbam", "gam"] | None = "eca"
    fit_anchors: bool = True
    epochs: int = _within(300, 1)
    batch: int = _within(8, 2)
    ultralytics: dict[str, Any] = field(default_factory=dict)


Candidate = Cafod | Yolo | LightYolo


@dataclass(frozen=True)
class Measuring(Section):
    measure: bool = False


@dataclass(frozen=True)
class Thresholds(Section):
    beta: float = _within(1.0, 0.1, 10)


@dataclass(frozen=True)
class Proof(Section):
    leave_one_camera_out: bool = False


@dataclass(frozen=True)
class Gate(Section):
    min_map50: float = _within(0.2, 0, 1)
    critical_classes: list[str] = field(default_factory=list)
    min_critical_recall: float = _within(0.5, 0, 1)
    max_latency_ms: float = _within(150.0, 0)
    max_regression: float = _within(0.0, 0, 1)
    max_missed_share: float = _within(0.05, 0, 1)
    max_false_alarms_per_hour: float = _within(1.0, 0)
    max_int8_loss: float = _within(0.01, 0, 1)
    forbidden_licences: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tracking(Section):
    uri: str | None = None
    experiment: str = "beltwatch"


@dataclass(frozen=True)
class Workers(Section):
    prefect_url: str | None = None
    cpu_pool: str = "cpu"
    gpu_pool: str = "gpu"
    git_remote: str | None = None
    schedule: str | None = "0 2 * * *"
    branch: str | None = None

    def __post_init__(self) -> None:
        if self.cpu_pool == self.gpu_pool:  # a run would hold the worker that its training needs
            raise ValueError("cpu_pool and gpu_pool must differ")
        if self.branch and not self.git_remote:
            raise ValueError("branch needs a git_remote")
