"""Decides which object each guess should learn. Several guesses may learn the same one."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_iou

BACKGROUND = -1

_CELLS_PER_OBJECT = 10
# A cell's fit is sqrt(score) * IoU ** this, so its box counts for far more than its score.
_IOU_POWER = 4
# Floors, so that cells can still be ranked while an untrained head scores and overlaps nothing.
_LEAST_IOU = 1e-3
_LEAST_SCORE = 1e-6
# A query that overlaps an object by more than this learns it too; one that does not is background.
_SAME_OBJECT_IOU = 0.45


def match_cells(cells: Tensor, scores: Tensor, xyxy: Tensor, truth: Tensor) -> Tensor:
    """Each object takes the few cells inside it that already see it best.

    cells [N, 2], scores [N, objects] of each object's class, xyxy [N, 4] -> object index [N]
    """
    inside = ((cells[:, None] > truth[:, :2]) & (cells[:, None] < truth[:, 2:])).all(dim=2)
    nearest = torch.cdist(cells, (truth[:, :2] + truth[:, 2:]) / 2).argmin(dim=0)
    inside[nearest, torch.arange(len(truth))] = True  # a small object may hold no cell's centre
    ious = box_iou(xyxy, truth).clamp(min=_LEAST_IOU)
    fit = scores.clamp(min=_LEAST_SCORE).sqrt() * ious**_IOU_POWER * inside
    lowest_chosen = fit.topk(min(_CELLS_PER_OBJECT, len(cells)), dim=0).values[-1]
    chosen = inside & (fit >= lowest_chosen)
    return (ious * chosen).argmax(dim=1).where(chosen.any(dim=1), BACKGROUND)


def match_queries(cost: Tensor, xyxy: Tensor, truth: Tensor, one_to_many: bool) -> Tensor:
    """Each object takes its Hungarian match, and maybe every other query that overlaps it well.

    cost [N, objects], xyxy [N, 4] -> object index [N]
    """
    best_iou, matched = box_iou(xyxy, truth).max(dim=1)
    matched = matched.where((best_iou > _SAME_OBJECT_IOU) & one_to_many, BACKGROUND)
    queries, objects = linear_sum_assignment(cost.nan_to_num().cpu())
    matched[queries] = torch.as_tensor(objects, device=matched.device)
    return matched
