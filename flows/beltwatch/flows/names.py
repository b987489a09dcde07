"""The deployments by name. Every `prefect` command imports this, so it imports no flow."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Deployment:
    flow: str
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def full_name(self) -> str:
        return f"{self.flow}/{self.name}"


TRAINING = Deployment("train-candidate", "gpu")  # the child run that the other flows start
RETRAIN = Deployment("retrain", "retrain")
FOR_USERS = (
    Deployment("train", "train-cafod", {"candidates": ["cafod"]}),
    Deployment("train", "train-yolo", {"candidates": ["yolo"]}),
    Deployment("train", "train-all"),
    RETRAIN,
    Deployment("study", "study"),
    Deployment("rollout", "rollout"),
    Deployment("commission", "commission-camera"),
)
