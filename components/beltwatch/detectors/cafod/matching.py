"""Decides which object each guess should learn. Several guesses may learn the same one."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_iou

BACKGROUND = -1


def match_cells(cells: Tensor, scores: Tensor, xyxy: Tensor, truth: Tensor) -> Tensor:
    """Each object takes the few cells inside it that already see it best.

    cells [N, 2], scores [N, objects] of each object's class, xyxy [N, 4] -> object index [N]
    """
    inside = ((cells[:, None] > truth[:, :2]) & (cells[:, None] < truth[:, 2:])).all(dim=2)
    nearest = torch.cdist(cells, (truth[:, :2] + truth[:, 2:]) / 2).argmin(dim=0)
    inside[nearest, torch.arange(len(truth))] = True  # a small object may hold no cell's centre
    ious = box_iou(xyxy, truth).clamp(min=1e-3)
    fit = scores.clamp(min=1e-6).sqrt() * ious**4 * inside
    chosen = inside & (fit >= fit.topk(min(10, len(cells)), dim=0).values[-1])
    return (ious * chosen).argmax(dim=1).where(chosen.any(dim=1), BACKGROUND)


def match_queries(cost: Tensor, xyxy: Tensor, truth: Tensor, one_to_many: bool) -> Tensor:
    """Each object takes its Hungarian match, and maybe every other query that overlaps it well.

    cost [N, objects], xyxy [N, 4] -> object index [N]
    """
    best_iou, matched = box_iou(xyxy, truth).max(dim=1)
    matched = matched.where((best_iou > 0.45) & one_to_many, BACKGROUND)
    queries, objects = linear_sum_assignment(cost.nan_to_num().cpu())
    matched[queries] = torch.as_tensor(objects, device=matched.device)
    return matched
