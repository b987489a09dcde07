"""The edge and fast presets' loss. Its weights are relative to the L1 term's, which is 1."""

from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou, generalized_box_iou_loss, sigmoid_focal_loss

from beltwatch.detectors.cafod.guesses import Guess, Guesses
from beltwatch.detectors.cafod.loss import Assignment, Head, Objective, varifocal_loss

_SCORE_WEIGHT = 2  # on every guess: is there an object of this class, and how well is it boxed?
_CLASS_WEIGHT = 0.3  # on matched guesses only: tells the classes from one another
_GIOU_WEIGHT = 2  # unlike L1, it counts a small box's error as much as a large one's
_LAYER_WEIGHT = 0.5  # of each decoder layer, against the dense head's 1
_SCORE_COST = 0.5  # in matching, against the overlap's 1: a query's box counts for more


class EdgeObjective(Objective):
    def heads(self, guesses: Guesses) -> list[Head]:
        assert guesses.proposals
        dense = Head(guesses.proposals.dense, weight=1, cells=guesses.proposals.cells)
        return [dense, *(Head(guess, _LAYER_WEIGHT) for guess in guesses.layers)]

    def matching_cost(self, scores: Tensor, xyxy: Tensor, truth: Tensor) -> Tensor:
        return -generalized_box_iou(xyxy, truth) - _SCORE_COST * scores

    def head_terms(self, guess: Guess, wanted: Assignment) -> dict[str, Tensor]:
        if self.settings.vfl:
            score = varifocal_loss(guess.logits, wanted.quality)
        else:
            score = sigmoid_focal_loss(guess.logits, (wanted.quality > 0).float())
        found = guess.xyxy[wanted.matched]
        truth = wanted.xyxy[wanted.matched]
        logits = guess.logits[wanted.matched]
        class_ids = wanted.class_ids[wanted.matched]
        return {
            "score": _SCORE_WEIGHT * score.sum(),
            "class": _CLASS_WEIGHT * F.cross_entropy(logits, class_ids, reduction="sum"),
            "l1": F.l1_loss(found, truth, reduction="sum"),
            "giou": _GIOU_WEIGHT * generalized_box_iou_loss(found, truth, reduction="sum"),
        }
