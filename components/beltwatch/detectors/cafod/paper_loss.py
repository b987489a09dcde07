"""The paper preset's loss. It weighs its parts as Deformable DETR does."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou, generalized_box_iou_loss

from beltwatch.detectors.cafod.guesses import Guess, Guesses
from beltwatch.detectors.cafod.loss import Assignment, Head, Objective, to_cxcywh, varifocal_loss
from beltwatch.detectors.cafod.matching import BACKGROUND

# The two parts of L_reg, in matching as in the loss.
_L1_WEIGHT = 5
_GIOU_WEIGHT = 2
_SCORE_COST = 2  # in matching: what a query gains by already scoring the object's class
_NO_OBJECT_WEIGHT = 0.1  # as in DETR: nearly all queries are background, and would drown the rest


class PaperObjective(Objective):
    def heads(self, guesses: Guesses) -> list[Head]:
        return [Head(guess, weight=1) for guess in guesses.layers]

    def matching_cost(self, scores: Tensor, xyxy: Tensor, truth: Tensor) -> Tensor:
        distance = torch.cdist(to_cxcywh(xyxy), to_cxcywh(truth), p=1)
        overlap = generalized_box_iou(xyxy, truth)
        return _L1_WEIGHT * distance - _GIOU_WEIGHT * overlap - _SCORE_COST * scores

    def head_terms(self, guess: Guess, wanted: Assignment) -> dict[str, Tensor]:
        found = guess.xyxy[wanted.matched]
        truth = wanted.xyxy[wanted.matched]
        terms = {
            "class": _class_cross_entropy(guess.logits, wanted.class_ids).sum(),
            "l1": _L1_WEIGHT * F.l1_loss(to_cxcywh(found), to_cxcywh(truth), reduction="sum"),
            "giou": _GIOU_WEIGHT * generalized_box_iou_loss(found, truth, reduction="sum"),
        }
        if self.settings.vfl:
            terms["vfl"] = varifocal_loss(guess.logits, wanted.quality).sum()
        return terms


def _class_cross_entropy(logits: Tensor, class_ids: Tensor) -> Tensor:
    """Equation 14's L_cls, for each guess. "No object" is one more class, with a logit of 0."""
    loss = F.cross_entropy(F.pad(logits, (1, 0)).mT, class_ids - BACKGROUND, reduction="none")
    return loss * torch.where(class_ids == BACKGROUND, _NO_OBJECT_WEIGHT, 1)
