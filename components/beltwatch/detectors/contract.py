"""What every family of detectors gives the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from beltwatch.detectors.job import Job


class Network(nn.Module, ABC):
    """A network as a bundle runs it."""

    @abstractmethod
    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """8-bit BGR [B, H, W, 3] -> boxes [B, N, 4] in pixels, and scores [B, N, classes]."""

    @abstractmethod
    def record_features(self, features: list[Tensor]) -> RemovableHandle:
        """Until the handle is removed, each pass adds the tensors that the head reads."""

    def as_maps(self, features: Sequence[Tensor], height: int, width: int) -> list[Tensor]:
        """Those tensors of a picture of this size, or their gradients, as [1, C, H, W] each."""
        return list(features)


class Family(Protocol):
    """The code that trains and loads one candidate."""

    licence: str

    def train(self, job: Job, weights: Path) -> None:
        """Resumes from the job's checkpoints, reports each epoch once, and writes `weights`."""

    def load(self, classes: int, weights: Path | None) -> Network:
        """In evaluation mode; untrained without `weights`."""
