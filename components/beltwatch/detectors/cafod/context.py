"""Context feature perception (CFP): section 3.4 of the CAFOD paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

EXPANSION = 1.2  # equation 5


class ContextPerception(nn.Module):
    """Adds to each query the mean feature of the ring between its box and the expanded box.

    The ring of a small box covers no whole feature cell, so it is sampled, not masked.
    """

    ring: Tensor

    def __init__(self, points_per_side: int = 4) -> None:
        super().__init__()
        run = (torch.arange(points_per_side) + 0.5) / points_per_side - 0.5
        half = torch.full_like(run, 0.5)
        sides = [(run, -half), (run, half), (-half, run), (half, run)]
        ring = torch.cat([torch.stack(side, dim=1) for side in sides]) * (1 + EXPANSION) / 2
        self.register_buffer("ring", ring, persistent=False)

    def forward(self, queries: Tensor, cxcywh: Tensor, features: Tensor) -> Tensor:
        """queries [B, Q, C], boxes [B, Q, 4] in 0..1, features [B, C, H, W] -> [B, Q, C]"""
        points = cxcywh[:, :, None, :2] + self.ring * cxcywh[:, :, None, 2:]  # [B, Q, P, 2]
        sampled = F.grid_sample(features, 2 * points - 1, align_corners=False)  # [B, C, Q, P]
        return queries + sampled.mean(dim=3).transpose(1, 2)  # equations 7 and 8
