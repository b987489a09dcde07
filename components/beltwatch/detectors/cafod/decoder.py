"""The query decoder: deformable attention, then a better box and a class."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from beltwatch.detectors.cafod.context import ContextPerception

HEADS = 4
RARE_OBJECT_LOGIT = -4.0


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class SelfAttention(nn.Module):
    """Attention among tokens that know where they are, then a feed-forward step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = mlp(width, 2 * width, width)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        qkv = self.qkv(self.norms[0](tokens) + positions).unflatten(2, (3, HEADS, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()  # each [B, heads, T, C / heads]
        weights = (query @ key.transpose(2, 3) * query.shape[3] ** -0.5).softmax(dim=3)
        tokens = tokens + self.out((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(self.norms[1](tokens))


class DeformableAttention(nn.Module):
    """Each query reads a few learned points in and around its box, on every feature level."""

    def __init__(self, width: int, levels: int, points: int = 6) -> None:
        super().__init__()
        self.shape = (HEADS, levels, points)
        self.offsets = nn.Linear(width, HEADS * levels * points * 2)
        self.weights = nn.Linear(width, HEADS * levels * points)
        self.out = nn.Linear(width, width)
        # Each head starts on one line through the box: both axes and both diagonals.
        lines = torch.tensor([[1.0, 0], [0, 1], [1, 1], [1, -1]])
        start = lines[:, None, None] * torch.linspace(-0.5, 0.5, points)[:, None]
        nn.init.zeros_(self.offsets.weight)
        self.offsets.bias.data = start.expand(*self.shape, 2).flatten().clone()

    def forward(self, queries: Tensor, cxcywh: Tensor, levels: list[Tensor]) -> Tensor:
        box = cxcywh[:, :, None, None, None]
        points = box[..., :2] + self.offsets(queries).unflatten(2, (*self.shape, 2)) * box[..., 2:]
        grids = (2 * points - 1).transpose(1, 2).flatten(0, 1)  # [B heads, Q, levels, points, 2]
        sampled = [
            F.grid_sample(
                level.unflatten(1, (HEADS, -1)).flatten(0, 1), grids[:, :, i], align_corners=False
            )
            for i, level in enumerate(levels)
        ]  # each [B heads, C / heads, Q, points]
        weights = self.weights(queries).unflatten(2, (HEADS, -1)).softmax(dim=3)
        weights = weights.transpose(1, 2).flatten(0, 1)[:, None]
        read = (torch.cat(sampled, dim=3) * weights).sum(dim=3)
        return self.out(read.unflatten(0, (-1, HEADS)).flatten(1, 2).transpose(1, 2))


class DecoderLayer(nn.Module):
    def __init__(self, width: int, levels: int, classes: int, cfp: bool) -> None:
        super().__init__()
        self.position = mlp(4, width, width)
        self.look = DeformableAttention(width, levels)
        self.confer = SelfAttention(width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.context = ContextPerception() if cfp else None
        self.box_hidden, self.box_change = nn.Linear(width, width), nn.Linear(width, 4)
        self.classify = nn.Linear(width, classes)
        nn.init.zeros_(self.box_change.weight)
        nn.init.zeros_(self.box_change.bias)
        nn.init.constant_(self.classify.bias, RARE_OBJECT_LOGIT)

    def forward(
        self, queries: Tensor, cxcywh: Tensor, levels: list[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """-> queries [B, Q, C], boxes [B, Q, 4], class logits [B, Q, classes]"""
        positions = self.position(cxcywh)
        queries = queries + self.look(self.norms[0](queries) + positions, cxcywh, levels)
        queries = self.confer(queries, positions)
        target = self.norms[1](queries)
        change = 0.25 * self.box_change(self.box_hidden(target).relu())
        centre, size = cxcywh[..., :2], cxcywh[..., 2:]
        size_factor = change[..., 2:].clamp(-2, 2).exp()
        cxcywh = torch.cat([centre + change[..., :2] * size, size * size_factor], dim=2)
        if self.context is not None:
            target = self.context(target, cxcywh.detach(), levels[0])
        return queries, cxcywh, self.classify(target)
