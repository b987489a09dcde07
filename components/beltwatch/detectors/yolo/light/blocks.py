"""The paper's convolution blocks: FReLU (section 2.3.1), depthwise and GSConv (section 2.3.3)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Conv, DWConv

from beltwatch.detectors.yolo.light.schemes import Kind


class FReLU(nn.Module):
    """Equations 1 and 2: the larger of each value and a learned 3 x 3 mix of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.funnel = DWConv(channels, channels, 3, act=False)
        # It starts as a leaky ReLU. From a random start, the first gradients are 60 times larger
        # than with SiLU, and clipping them leaves the head nothing to learn from.
        nn.init.dirac_(self.funnel.conv.weight, groups=channels)
        nn.init.constant_(self.funnel.bn.weight, 0.4)

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.funnel(x) - x).relu()  # the maximum, whose own gradient is slow on a CPU


class UnevenGroups(nn.Conv2d):
    """A depthwise convolution that changes the number of channels.

    A CPU has no fast gradient for it, so there it trains as a full one with zeros between groups.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or x.is_cuda:
            return super().forward(x)
        by_group = self.weight.unflatten(0, (self.groups, -1))[:, :, None]
        full = by_group * torch.eye(self.groups)[:, None, :, None, None, None]
        return F.conv2d(x, full.flatten(2, 3).flatten(0, 1), None, self.stride, self.padding)


class GSConv(nn.Module):
    """Half the channels by a full convolution, half from those by a depthwise one; shuffled."""

    def __init__(self, full: nn.Module, ghost: nn.Module) -> None:
        super().__init__()
        self.full, self.ghost = full, ghost

    def forward(self, x: Tensor) -> Tensor:
        intrinsic = self.full(x)
        halves = [half.permute(0, 2, 3, 1) for half in (intrinsic, self.ghost(intrinsic))]
        return torch.stack(halves, dim=4).flatten(3).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Blocks:
    frelu: bool

    def conv(
        self, kind: Kind, inputs: int, outputs: int, kernel: int = 1, stride: int = 1
    ) -> nn.Module:
        if kind == "gs":
            half = outputs // 2
            return GSConv(
                self.conv("full", inputs, half, kernel, stride), self.conv("dw", half, half, 5)
            )
        activation = FReLU(outputs) if self.frelu else nn.SiLU()
        if kind == "dw":
            block = DWConv(inputs, outputs, kernel, stride, act=activation)
            if inputs != outputs:
                shape = {"padding": kernel // 2, "groups": block.conv.groups, "bias": False}
                block.conv = UnevenGroups(inputs, outputs, kernel, stride, **shape)
            return block
        return Conv(inputs, outputs, kernel, stride, p=(kernel - 1) // 2, act=activation)
