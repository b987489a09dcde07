"""YOLOv5's anchor-based head and its loss, which Ultralytics no longer has."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.utils.metrics import bbox_iou

ANCHORS_PER_HEAD = 3
_REACH = 4  # a box may be this many times larger or smaller than its anchor
_OBJECT_WEIGHT = {4: 4.0, 8: 4.0, 16: 1.0, 32: 0.4}  # by stride: a mean over more cells is smaller


def decode(raw: Tensor, cells: Tensor, anchors: Tensor, stride: int) -> Tensor:
    """Raw [..., 4] at cells (column, row) -> centre and size in pixels"""
    doubled = 2 * raw.sigmoid()
    centres = (doubled[..., :2] - 0.5 + cells) * stride
    return torch.cat([centres, doubled[..., 2:] ** 2 * anchors], dim=-1)


class AnchorHead(nn.Module):
    anchors: Tensor  # [heads, 3, 2] in pixels

    def __init__(self, channels: list[int], strides: list[int], anchors: Any, classes: int) -> None:
        super().__init__()
        self.strides = strides
        self.register_buffer("anchors", torch.tensor(anchors).float().view(len(strides), -1, 2))
        self.outputs = nn.ModuleList()
        for count, stride in zip(channels, strides, strict=True):
            output = nn.Conv2d(count, ANCHORS_PER_HEAD * (5 + classes), 1)
            assert output.bias is not None
            # Objects are rare: about eight in a 640-pixel frame.
            output.bias.data.view(ANCHORS_PER_HEAD, -1)[:, 4] += math.log(8 * (stride / 640) ** 2)
            self.outputs.append(output)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """For each head [B, rows, columns, anchors, 5 + classes]: box, objectness, classes."""
        return [
            output(x).permute(0, 2, 3, 1).unflatten(3, (ANCHORS_PER_HEAD, -1))
            for output, x in zip(self.outputs, maps, strict=True)
        ]

    def detections(self, heads: list[Tensor]) -> Tensor:
        """[B, 4 + classes, N], as Ultralytics' heads give them."""
        found = []
        for raw, anchors, stride in zip(heads, self.anchors, self.strides, strict=True):
            rows, columns = (torch.arange(n, device=raw.device) for n in raw.shape[1:3])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2)[:, :, None]
            scores = raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()
            boxes = decode(raw[..., :4], cells, anchors, stride)
            found.append(torch.cat([boxes, scores], dim=4).flatten(1, 3))
        return torch.cat(found, dim=1).transpose(1, 2)

    def losses(self, heads: list[Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        height, width = batch["img"].shape[2:]
        truth = batch["bboxes"] * batch["bboxes"].new_tensor([width, height, width, height])
        box = present = kind = heads[0].new_zeros(())
        for raw, anchors, stride in zip(heads, self.anchors, self.strides, strict=True):
            # Lumps smaller than a cell would share it, and teach it to answer between them.
            least = 0 if stride == self.strides[0] else stride
            grid = (raw.shape[2], raw.shape[1])
            objects, anchor, cells = assign(truth, anchors, stride, grid, least)
            at = (batch["batch_idx"].long()[objects], cells[:, 1], cells[:, 0], anchor)
            wanted = torch.zeros_like(raw[..., 4])
            if len(objects):
                chosen = raw[at]
                found = decode(chosen[:, :4], cells, anchors[anchor], stride)
                overlap = bbox_iou(found, truth[objects], CIoU=True)[:, 0]
                wanted[at] = overlap.detach().clamp(min=0)
                classes = F.one_hot(batch["cls"].long()[objects, 0], chosen.shape[1] - 5)
                box = box + (1 - overlap).mean()
                kind = kind + F.binary_cross_entropy_with_logits(chosen[:, 5:], classes.float())
            missed = F.binary_cross_entropy_with_logits(raw[..., 4], wanted)
            present = present + _OBJECT_WEIGHT[stride] * missed
        share = 3 / len(heads)
        return {"box": 0.2 * share * box, "object": share * present, "class": 0.1 * share * kind}


def assign(
    truth: Tensor, anchors: Tensor, stride: int, grid: tuple[int, int], least_size: float = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """An object trains each anchor within reach, in its own cell and the two nearest beside it.

    truth [N, 4] as centre and size in pixels -> objects [M], anchors [M], cells [M, 2]
    """
    ratios = truth[:, None, 2:] / anchors
    fits = torch.maximum(ratios, 1 / ratios).amax(dim=2) < _REACH  # [N, anchors]
    fits &= truth[:, 2:].amax(dim=1, keepdim=True) >= least_size
    centres = truth[:, :2] / stride
    towards = torch.where(centres.frac() < 0.5, -1, 1)
    steps = towards[:, None] * torch.tensor([[0, 0], [1, 0], [0, 1]], device=truth.device)
    cells = centres.long()[:, None] + steps  # [N, 3, 2]
    inside = ((cells >= 0) & (cells < cells.new_tensor(grid))).all(dim=2)
    objects, anchor, step = (fits[:, :, None] & inside[:, None]).nonzero().unbind(dim=1)
    return objects, anchor, cells[objects, step]
