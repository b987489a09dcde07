"""What a query detector guesses, and what it should have."""

from typing import NamedTuple

from torch import Tensor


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


class Targets(NamedTuple):
    xyxy: list[Tensor]  # per picture, [objects, 4] in 0..1
    class_ids: list[Tensor]
    belts: Tensor  # [B, V, 2] in 0..1
