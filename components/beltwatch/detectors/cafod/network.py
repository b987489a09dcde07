"""What CAFOD's loss, training loop and export need of a query detector."""

from abc import abstractmethod

from torch import Tensor

from beltwatch.detectors.cafod.guesses import Guesses
from beltwatch.detectors.cafod.loss import Objective
from beltwatch.detectors.contract import Network


def normalised(pictures: Tensor) -> Tensor:
    """8-bit BGR [B, H, W, 3] -> RGB [B, 3, H, W], on about ImageNet's scale"""
    return (pictures.permute(0, 3, 1, 2).flip(1).float() - 116) * (1 / 58)


class QueryNetwork(Network):
    objective: Objective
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
        guesses = self.guess(pictures)
        height, width = pictures.shape[1:3]
        xyxy = guesses.layers[-1].xyxy
        return xyxy * xyxy.new_tensor([width, height, width, height]), self.scores(guesses)
