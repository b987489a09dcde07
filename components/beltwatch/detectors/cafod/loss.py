"""The overall loss: equation 14 of the CAFOD paper, on each head that guesses.

Each preset weighs the terms in its own way: see edge_loss.py and paper_loss.py.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou

from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.belt_loss import belt_area_loss, is_outside
from beltwatch.detectors.cafod.guesses import Guess, Guesses, Targets
from beltwatch.detectors.cafod.matching import BACKGROUND, match_cells, match_queries

# Varifocal loss weighs a background score by ALPHA * score ** GAMMA, so easy ones count for little.
_VARIFOCAL_ALPHA = 0.75
_VARIFOCAL_GAMMA = 2.0
# A quality of 0 means background, so a matched guess that misses its object still gets this much.
_LEAST_QUALITY = 0.05


class Assignment(NamedTuple):
    """What each guess should have been."""

    class_ids: Tensor  # [B, N], or BACKGROUND
    matched: Tensor  # [B, N]
    xyxy: Tensor  # [B, N, 4]
    quality: Tensor  # [B, N, classes]: the IoU at its object's class, else 0


class Head(NamedTuple):
    guess: Guess
    weight: float
    cells: Tensor | None = None  # where a dense head made its guesses; queries have no place


class Objective(ABC):
    """A preset's loss."""

    def __init__(self, settings: Cafod) -> None:
        self.settings = settings

    @abstractmethod
    def heads(self, guesses: Guesses) -> list[Head]:
        """The guesses that are trained."""

    @abstractmethod
    def matching_cost(self, scores: Tensor, xyxy: Tensor, truth: Tensor) -> Tensor:
        """scores [N, objects] of each object's class, xyxy [N, 4] -> [N, objects]"""

    @abstractmethod
    def head_terms(self, guess: Guess, wanted: Assignment) -> dict[str, Tensor]:
        """Each term, summed over the head's guesses."""

    def terms(self, guesses: Guesses, targets: Targets) -> dict[str, Tensor]:
        """The named terms; their sum is the loss."""
        terms: dict[str, Tensor] = {}
        for head in self.heads(guesses):
            wanted = self._assign(head, targets)
            matches = wanted.matched.sum().clamp(min=1)
            for name, total in self.head_terms(head.guess, wanted).items():
                terms[name] = terms.get(name, 0) + head.weight * total / matches
        if self.settings.cbal:
            last = guesses.layers[-1]
            confidence = last.logits.sigmoid().amax(dim=2)
            terms["cbal"] = belt_area_loss(confidence, _centres(last), targets.belts)
        return terms

    @torch.no_grad()
    def _assign(self, head: Head, targets: Targets) -> Assignment:
        guess = head.guess
        class_ids = torch.full_like(guess.logits[..., 0], BACKGROUND, dtype=torch.long)
        boxes = torch.zeros_like(guess.xyxy)
        ious = torch.zeros_like(guess.logits[..., 0])
        for i, (truth, truth_ids) in enumerate(zip(targets.xyxy, targets.class_ids, strict=True)):
            if not len(truth):
                continue
            scores = guess.logits[i].sigmoid()[:, truth_ids]
            xyxy = guess.xyxy[i]
            if head.cells is None:
                cost = self.matching_cost(scores, xyxy, truth)
                objects = match_queries(cost, xyxy, truth, self.settings.one_to_many)
            else:
                objects = match_cells(head.cells, scores, xyxy, truth)
            class_ids[i] = truth_ids[objects].where(objects != BACKGROUND, BACKGROUND)
            boxes[i] = truth[objects]
            ious[i] = box_iou(xyxy, truth).gather(1, objects.clamp(min=0)[:, None])[:, 0]
        matched = class_ids != BACKGROUND
        own_class = F.one_hot(class_ids.clamp(min=0), guess.logits.shape[2]) * matched[..., None]
        quality = own_class * ious[..., None].clamp(min=_LEAST_QUALITY)
        return Assignment(class_ids, matched, boxes, quality)


def varifocal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    """Equation 13, for each score. `quality` is the IoU for a foreground score, else 0."""
    background_weight = _VARIFOCAL_ALPHA * logits.detach().sigmoid() ** _VARIFOCAL_GAMMA
    weight = torch.where(quality > 0, quality, background_weight)
    return weight * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")


def off_belt_share(guesses: Guesses, targets: Targets) -> Tensor:
    """Equation 12 as the paper has it: the share of boxes whose centre is off the belt."""
    return is_outside(_centres(guesses.layers[-1]), targets.belts).float().mean()


def to_cxcywh(xyxy: Tensor) -> Tensor:
    return box_convert(xyxy, "xyxy", "cxcywh")


def _centres(guess: Guess) -> Tensor:
    return to_cxcywh(guess.xyxy)[..., :2]
