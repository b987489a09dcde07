"""The overall loss: equation 14 of the CAFOD paper, on the dense head and each decoder layer."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou, generalized_box_iou_loss, sigmoid_focal_loss

from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.belt_loss import belt_area_loss, is_outside
from beltwatch.detectors.cafod.matching import BACKGROUND, match_cells, match_queries
from beltwatch.detectors.cafod.network import Guess, Guesses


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


def losses(guesses: Guesses, targets: Targets, settings: Cafod) -> dict[str, Tensor]:
    """The named terms; their sum is the loss."""
    terms: dict[str, Tensor] = defaultdict(lambda: guesses.cells.new_zeros(()))
    heads = [(guesses.dense, guesses.cells, 1.0), *((g, None, 0.5) for g in guesses.layers)]
    for guess, cells, weight in heads:
        for name, value in _head_losses(guess, cells, targets, settings.vfl).items():
            terms[name] = terms[name] + weight * value
    if settings.cbal:
        last = guesses.layers[-1]
        terms["cbal"] = belt_area_loss(last.logits.sigmoid().amax(2), _centres(last), targets.belts)
    return dict(terms)


def off_belt_share(guesses: Guesses, targets: Targets) -> Tensor:
    """Equation 12 as the paper has it: the share of boxes whose centre is off the belt."""
    return is_outside(_centres(guesses.layers[-1]), targets.belts).float().mean()


def _centres(guess: Guess) -> Tensor:
    return (guess.xyxy[..., :2] + guess.xyxy[..., 2:]) / 2


@torch.no_grad()
def _assign(guess: Guess, cells: Tensor | None, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """For each guess: its class or BACKGROUND [B, N], its box [B, N, 4], and their IoU [B, N]."""
    class_ids = torch.full_like(guess.logits[..., 0], BACKGROUND, dtype=torch.long)
    boxes, ious = torch.zeros_like(guess.xyxy), torch.zeros_like(guess.logits[..., 0])
    for i, (truth, truth_ids) in enumerate(zip(targets.xyxy, targets.class_ids, strict=True)):
        if len(truth):
            found = (guess.logits[i].sigmoid()[:, truth_ids], guess.xyxy[i], truth)
            matched = match_queries(*found) if cells is None else match_cells(cells, *found)
            class_ids[i] = truth_ids[matched].where(matched != BACKGROUND, BACKGROUND)
            boxes[i] = truth[matched]
            ious[i] = box_iou(guess.xyxy[i], truth).gather(1, matched.clamp(min=0)[:, None])[:, 0]
    return class_ids, boxes, ious


def _head_losses(
    guess: Guess, cells: Tensor | None, targets: Targets, vfl: bool
) -> dict[str, Tensor]:
    class_ids, boxes, ious = _assign(guess, cells, targets)
    matched = class_ids != BACKGROUND
    count = matched.sum().clamp(min=1)
    wanted = F.one_hot(class_ids.clamp(min=0), guess.logits.shape[2]) * matched[..., None]
    if vfl:
        score = varifocal_loss(guess.logits, wanted * ious[..., None].clamp(min=0.05))
    else:
        score = sigmoid_focal_loss(guess.logits, wanted.float())
    found, truth = guess.xyxy[matched], boxes[matched]
    class_loss = F.cross_entropy(guess.logits[matched], class_ids[matched], reduction="sum")
    return {
        "score": 2 * score.sum() / count,
        "class": 0.3 * class_loss / count,
        "l1": F.l1_loss(found, truth, reduction="sum") / count,
        "giou": 2 * generalized_box_iou_loss(found, truth, reduction="sum") / count,
    }
