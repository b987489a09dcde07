"""The four attentions of Table 5, sized to add the parameters that it shows."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, SpatialAttention


def _squeeze(channels: int, reduction: int) -> nn.Module:
    hidden = channels // reduction
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class EfficientChannelAttention(nn.Module):
    """ECA: each channel is weighed by the mean of itself and its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        reach = int((math.log2(channels) + 1) / 2) | 1
        self.mix = nn.Conv1d(1, 1, reach, padding=reach // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mix(x.mean(dim=(2, 3))[:, None]).sigmoid().transpose(1, 2)[..., None]


class CoordinateAttention(nn.Module):
    """CA: one weight for each row and one for each column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shared = Conv(channels, channels // 32, act=nn.Hardswish())
        self.rows, self.columns = (nn.Conv2d(channels // 32, channels, 1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.shared(torch.cat([x.mean(dim=3), x.mean(dim=2)], dim=2)[..., None])
        rows, columns = mixed.split([x.shape[2], x.shape[3]], dim=2)
        return x * self.rows(rows).sigmoid() * self.columns(columns).sigmoid().transpose(2, 3)


class BlockAttention(nn.Module):
    """CBAM. Ultralytics' own has no squeeze, and would add eight times the parameters."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel, self.spatial = _squeeze(channels, 16), SpatialAttention()

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = x.mean(dim=(2, 3), keepdim=True), x.amax(dim=(2, 3), keepdim=True)
        return self.spatial(x * (self.channel(mean) + self.channel(peak)).sigmoid())


class GlobalAttention(nn.Module):
    """GAM, in its grouped form: channel, then spatial weights, with no pooling in either."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = _squeeze(channels, 4)
        self.spatial = nn.Sequential(
            Conv(channels, channels // 4, 7, g=4, act=nn.ReLU()),
            Conv(channels // 4, channels, 7, g=4, act=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.channel(x).sigmoid()
        # On a map two rows high, a CPU's bfloat16 gradient of this convolution is stray memory.
        with torch.autocast("cpu", enabled=False):
            weights = self.spatial(x if x.is_cuda else x.float())
        shuffled = weights.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2)
        return x * shuffled.sigmoid()


ATTENTIONS: dict[str | None, Callable[[int], nn.Module]] = {
    None: nn.Identity,
    "eca": EfficientChannelAttention,
    "ca": CoordinateAttention,
    "cbam": BlockAttention,
    "gam": GlobalAttention,
}
