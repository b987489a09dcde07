"""Conveyor belt area loss (CBAL): section 3.5 of the CAFOD paper."""

import torch
from torch import Tensor


def is_outside(points: Tensor, belts: Tensor) -> Tensor:
    """Equations 10 and 11, by ray casting. points [B, N, 2], belts [B, V, 2] -> [B, N]"""
    x, y = points[:, :, None].unbind(dim=3)
    x0, y0 = belts[:, None].unbind(dim=3)
    x1, y1 = belts.roll(-1, dims=1)[:, None].unbind(dim=3)
    crosses = ((y0 > y) != (y1 > y)) & (x < (y - y0) * (x1 - x0) / (y1 - y0) + x0)
    return crosses.sum(dim=2) % 2 == 0


def distance_outside(points: Tensor, belts: Tensor) -> Tensor:
    """How far each point lies from its belt; 0 on it. The polygon may be concave."""
    edges = (belts.roll(-1, dims=1) - belts)[:, None]  # [B, 1, V, 2]
    offsets = points[:, :, None] - belts[:, None]  # [B, N, V, 2]
    along = (offsets * edges).sum(dim=3) / edges.square().sum(dim=3).clamp(min=1e-12)
    gaps = offsets - along.clamp(0, 1)[..., None] * edges
    return torch.linalg.vector_norm(gaps, dim=3).amin(dim=2) * is_outside(points, belts)


def belt_area_loss(confidence: Tensor, centres: Tensor, belts: Tensor) -> Tensor:
    """Confidence times distance off the belt. Equation 12's count has no gradient; this has."""
    return (confidence * distance_outside(centres, belts)).sum(dim=1).mean()
