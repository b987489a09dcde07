"""What CAFOD's loss, training loop and export need of a query detector."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn


class Guess(NamedTuple):
    logits: Tensor  # [B, N, classes]
    xyxy: Tensor  # [B, N, 4] in 0..1


class Proposals(NamedTuple):
    cells: Tensor  # [N, 2] where each dense guess was made
    dense: Guess
    chosen_logits: Tensor  # [B, Q, classes] of the cells that became queries


class Guesses(NamedTuple):
    layers: list[Guess]
    proposals: Proposals | None = None


def normalised(pictures: Tensor) -> Tensor:
    """8-bit BGR [B, H, W, 3] -> RGB [B, 3, H, W], on about ImageNet's scale"""
    return (pictures.permute(0, 3, 1, 2).flip(1).float() - 116) * (1 / 58)


class QueryNetwork(nn.Module, ABC):
    pyramid: nn.Module  # gives the feature maps that the queries read, finest first
    weight_decay: float

    @abstractmethod
    def guess(self, pictures: Tensor) -> Guesses:
        """pictures [B, H, W, 3], 8-bit BGR"""

    @abstractmethod
    def rate_share(self, parameter: str) -> float:
        """The share of `learning_rate` for a named parameter: pretrained ones need less."""

    def scores(self, guesses: Guesses) -> Tensor:
        return guesses.layers[-1].logits.sigmoid()

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """A bundle's contract: boxes [B, Q, 4] in the picture's pixels, scores [B, Q, classes]."""
        guesses = self.guess(pictures)
        height, width = pictures.shape[1:3]
        xyxy = guesses.layers[-1].xyxy
        return xyxy * xyxy.new_tensor([width, height, width, height]), self.scores(guesses)
