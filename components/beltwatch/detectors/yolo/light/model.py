"""YOLOv5s from Ultralytics' parts, with each of the paper's changes as a switch."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import C3, SPPF
from ultralytics.nn.tasks import BaseModel
from ultralytics.utils.torch_utils import initialize_weights

from beltwatch.config.schema import LightYolo
from beltwatch.detectors.job import has_fast_bfloat16
from beltwatch.detectors.yolo.light.anchors import fit_anchors
from beltwatch.detectors.yolo.light.attention import ATTENTIONS
from beltwatch.detectors.yolo.light.blocks import Blocks
from beltwatch.detectors.yolo.light.head import ANCHORS_PER_HEAD, AnchorHead
from beltwatch.detectors.yolo.light.schemes import Kinds, backbone_and_neck

_WIDTHS, _DEPTHS, _STRIDES = [64, 128, 256, 512], [1, 2, 3, 1], [4, 8, 16, 32]


def architecture(settings: LightYolo, box_sizes: np.ndarray) -> dict[str, Any]:
    """All that is needed to build the network again; it is stored with the weights."""
    count = ANCHORS_PER_HEAD * (4 if settings.small_head else 3)
    anchors = fit_anchors(box_sizes if settings.fit_anchors else box_sizes[:0], count)
    switches = {key: asdict(settings)[key] for key in ("frelu", "scheme", "attention")}
    return switches | {"anchors": anchors.tolist()}


def _c3(blocks: Blocks, kinds: Kinds, inputs: int, outputs: int, depth: int, skip: bool) -> C3:
    c3, half = C3(inputs, outputs, depth, skip), outputs // 2
    parts: Any = c3
    parts.cv1, parts.cv2 = (blocks.conv(kinds.c3, inputs, half) for _ in range(2))
    parts.cv3 = blocks.conv(kinds.c3, outputs, outputs)
    waist = half // 2 if kinds.bottleneck == "gs" else half  # GSConv's own bottleneck is narrower
    for bottleneck in parts.m:
        bottleneck.cv1 = blocks.conv(kinds.bottleneck, half, waist)
        bottleneck.cv2 = blocks.conv(kinds.bottleneck, waist, half, 3)
    return c3


class Backbone(nn.Module):
    def __init__(self, blocks: Blocks, kinds: Kinds, attention: str | None) -> None:
        super().__init__()
        self.stem = blocks.conv("full", 3, 32, 6, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                blocks.conv(kinds.downsampling, width // 2, width, 3, 2),
                _c3(blocks, kinds, width, width, depth, skip=True),
            )
            for width, depth in zip(_WIDTHS, _DEPTHS, strict=True)
        )
        width = _WIDTHS[-1]
        pooling: Any = SPPF(width, width)
        pooling.cv1 = blocks.conv(kinds.other, width, width // 2)
        pooling.cv2 = blocks.conv(kinds.other, 2 * width, width)
        self.last = nn.Sequential(ATTENTIONS[attention](width), pooling)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [*maps[1:-1], self.last(maps[-1])]


class Neck(nn.Module):
    """Down to the finest head, then up again. `widths` are finest first."""

    def __init__(self, blocks: Blocks, kinds: Kinds, widths: list[int]) -> None:
        super().__init__()
        self.narrow, self.finer, self.shrink, self.coarser = (nn.ModuleList() for _ in range(4))
        for fine, coarse in pairwise(widths):
            self.narrow.append(blocks.conv(kinds.other, coarse, fine))
            self.finer.append(_c3(blocks, kinds, coarse, fine, 1, skip=False))
            self.shrink.append(blocks.conv(kinds.downsampling, fine, fine, 3, 2))
            self.coarser.append(_c3(blocks, kinds, coarse, coarse, 1, skip=False))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x, narrowed = maps[-1], []
        for level in reversed(range(len(self.narrow))):
            narrowed.append(self.narrow[level](x))
            larger = F.interpolate(narrowed[-1], scale_factor=2)
            x = self.finer[level](torch.cat([larger, maps[level]], dim=1))
        outputs = [x]
        for shrink, coarser in zip(self.shrink, self.coarser, strict=True):
            outputs.append(coarser(torch.cat([shrink(outputs[-1]), narrowed.pop()], dim=1)))
        return outputs


class LightModel(BaseModel):
    """Has what Ultralytics' trainer asks of a model."""

    def __init__(self, layers: dict[str, Any], classes: int) -> None:
        super().__init__()
        self.yaml, self.criterion = layers, None
        self.levels = len(layers["anchors"]) // ANCHORS_PER_HEAD
        widths, strides = _WIDTHS[-self.levels :], _STRIDES[-self.levels :]
        blocks, (backbone, neck) = Blocks(layers["frelu"]), backbone_and_neck(layers["scheme"])
        self.stride = torch.tensor(strides)
        self.model: Any = nn.Sequential(
            Backbone(blocks, backbone, layers["attention"]),
            Neck(blocks, neck, widths),
            AnchorHead(widths, strides, layers["anchors"], classes),
        )
        initialize_weights(self)

    def _heads(self, x: Tensor) -> list[Tensor]:
        backbone, neck, head = self.model
        # Ultralytics' trainer mixes precisions only on a GPU.
        with torch.autocast("cpu", torch.bfloat16, self.training and has_fast_bfloat16(x.device)):
            maps = neck(backbone(x)[-self.levels :])
        with torch.autocast(x.device.type, enabled=False):  # boxes need more than eight bits
            return head([level.float() for level in maps])

    def predict(self, x: Tensor, *_: Any, **__: Any) -> tuple[Tensor, list[Tensor]]:
        heads = self._heads(x)
        return self.model[-1].detections(heads), heads

    def loss(self, batch: dict[str, Tensor], preds: Any = None) -> tuple[Tensor, dict[str, Tensor]]:
        terms = self.model[-1].losses(self._heads(batch["img"]), batch)
        total = torch.stack(list(terms.values())).sum() * len(batch["img"])
        return total, {name: value.detach() for name, value in terms.items()}
