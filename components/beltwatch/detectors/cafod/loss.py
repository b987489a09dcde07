"""The overall loss: equation 14 of the CAFOD paper, on each head that guesses."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import (
    box_convert,
    box_iou,
    generalized_box_iou,
    generalized_box_iou_loss,
    sigmoid_focal_loss,
)

from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.belt_loss import belt_area_loss, is_outside
from beltwatch.detectors.cafod.matching import BACKGROUND, match_cells, match_queries
from beltwatch.detectors.cafod.network import Guess, Guesses

_NO_OBJECT_WEIGHT = 0.1  # as in DETR


class Targets(NamedTuple):
    xyxy: list[Tensor]  # per picture, [objects, 4] in 0..1
    class_ids: list[Tensor]
    belts: Tensor  # [B, V, 2] in 0..1


def varifocal_loss(
    logits: Tensor, quality: Tensor, alpha: float = 0.75, gamma: float = 2.0
) -> Tensor:
    """Equation 13, for each score. `quality` is the IoU for a foreground score, else 0."""
    weight = torch.where(quality > 0, quality, alpha * logits.detach().sigmoid() ** gamma)
    return weight * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")


def class_cross_entropy(logits: Tensor, class_ids: Tensor) -> Tensor:
    """Equation 14's L_cls, for each guess. "No object" is one more class, with a logit of 0."""
    loss = F.cross_entropy(F.pad(logits, (1, 0)).mT, class_ids - BACKGROUND, reduction="none")
    return loss * torch.where(class_ids == BACKGROUND, _NO_OBJECT_WEIGHT, 1)


def losses(guesses: Guesses, targets: Targets, settings: Cafod) -> dict[str, Tensor]:
    """The named terms; their sum is the loss."""
    last, proposals = guesses.layers[-1], guesses.proposals
    heads: list[tuple[Guess, Tensor | None, float]] = [
        (guess, None, 0.5 if proposals else 1) for guess in guesses.layers
    ]
    if proposals:
        heads.insert(0, (proposals.dense, proposals.cells, 1))
    head_losses = _paper_losses if settings.preset == "paper" else _edge_losses
    terms: dict[str, Tensor] = defaultdict(lambda: last.logits.new_zeros(()))
    for guess, cells, weight in heads:
        lesson = _assign(guess, cells, targets, settings)
        for name, total in head_losses(guess, lesson, settings.vfl).items():
            terms[name] = terms[name] + weight * total / lesson.matched.sum().clamp(min=1)
    if settings.cbal:
        terms["cbal"] = belt_area_loss(last.logits.sigmoid().amax(2), _centres(last), targets.belts)
    return dict(terms)


def off_belt_share(guesses: Guesses, targets: Targets) -> Tensor:
    """Equation 12 as the paper has it: the share of boxes whose centre is off the belt."""
    return is_outside(_centres(guesses.layers[-1]), targets.belts).float().mean()


def _centres(guess: Guess) -> Tensor:
    return _cxcywh(guess.xyxy)[..., :2]


def _cxcywh(xyxy: Tensor) -> Tensor:
    return box_convert(xyxy, "xyxy", "cxcywh")


class _Lesson(NamedTuple):
    """What each guess should have been."""

    class_ids: Tensor  # [B, N], or BACKGROUND
    matched: Tensor  # [B, N]
    xyxy: Tensor  # [B, N, 4]
    quality: Tensor  # [B, N, classes]: the IoU at its object's class, else 0


def _matching_cost(scores: Tensor, xyxy: Tensor, truth: Tensor, settings: Cafod) -> Tensor:
    overlap = generalized_box_iou(xyxy, truth)
    if settings.preset != "paper":
        return -overlap - 0.5 * scores
    return 5 * torch.cdist(_cxcywh(xyxy), _cxcywh(truth), p=1) - 2 * overlap - 2 * scores


@torch.no_grad()
def _assign(guess: Guess, cells: Tensor | None, targets: Targets, settings: Cafod) -> _Lesson:
    class_ids = torch.full_like(guess.logits[..., 0], BACKGROUND, dtype=torch.long)
    boxes, ious = torch.zeros_like(guess.xyxy), torch.zeros_like(guess.logits[..., 0])
    for i, (truth, truth_ids) in enumerate(zip(targets.xyxy, targets.class_ids, strict=True)):
        if len(truth):
            scores, xyxy = guess.logits[i].sigmoid()[:, truth_ids], guess.xyxy[i]
            if cells is None:
                cost = _matching_cost(scores, xyxy, truth, settings)
                objects = match_queries(cost, xyxy, truth, settings.one_to_many)
            else:
                objects = match_cells(cells, scores, xyxy, truth)
            class_ids[i] = truth_ids[objects].where(objects != BACKGROUND, BACKGROUND)
            boxes[i] = truth[objects]
            ious[i] = box_iou(xyxy, truth).gather(1, objects.clamp(min=0)[:, None])[:, 0]
    matched = class_ids != BACKGROUND
    wanted = F.one_hot(class_ids.clamp(min=0), guess.logits.shape[2]) * matched[..., None]
    return _Lesson(class_ids, matched, boxes, wanted * ious[..., None].clamp(min=0.05))


def _paper_losses(guess: Guess, lesson: _Lesson, vfl: bool) -> dict[str, Tensor]:
    """L_reg weighs its two parts as Deformable DETR does."""
    found, truth = guess.xyxy[lesson.matched], lesson.xyxy[lesson.matched]
    terms = {
        "class": class_cross_entropy(guess.logits, lesson.class_ids).sum(),
        "l1": 5 * F.l1_loss(_cxcywh(found), _cxcywh(truth), reduction="sum"),
        "giou": 2 * generalized_box_iou_loss(found, truth, reduction="sum"),
    }
    return terms | ({"vfl": varifocal_loss(guess.logits, lesson.quality).sum()} if vfl else {})


def _edge_losses(guess: Guess, lesson: _Lesson, vfl: bool) -> dict[str, Tensor]:
    if vfl:
        score = varifocal_loss(guess.logits, lesson.quality)
    else:
        score = sigmoid_focal_loss(guess.logits, (lesson.quality > 0).float())
    found, truth = guess.xyxy[lesson.matched], lesson.xyxy[lesson.matched]
    logits, class_ids = guess.logits[lesson.matched], lesson.class_ids[lesson.matched]
    return {
        "score": 2 * score.sum(),
        "class": 0.3 * F.cross_entropy(logits, class_ids, reduction="sum"),
        "l1": F.l1_loss(found, truth, reduction="sum"),
        "giou": 2 * generalized_box_iou_loss(found, truth, reduction="sum"),
    }
