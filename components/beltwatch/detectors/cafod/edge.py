"""CAFOD's edge preset: a backbone, a small pyramid, dense proposals and a query decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.hooks import RemovableHandle
from torchvision.ops import Conv2dNormActivation, box_convert

from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.backbone import make_backbone
from beltwatch.detectors.cafod.decoder import RARE_OBJECT_LOGIT, DecoderLayer, SelfAttention, mlp
from beltwatch.detectors.cafod.edge_loss import EdgeObjective
from beltwatch.detectors.cafod.guesses import Guess, Guesses, Proposals
from beltwatch.detectors.cafod.network import QueryNetwork, normalised


def _cell_centres(features: Tensor) -> Tensor:
    y, x = ((torch.arange(n, device=features.device) + 0.5) / n for n in features.shape[2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2).flatten(0, 1)


def _tokens(features: Tensor) -> Tensor:
    return features.flatten(2).transpose(1, 2)


class Pyramid(nn.Module):
    """Mixes strides 8, 16 and 32. A bar spans the belt, so the coarsest level sees all of it."""

    def __init__(self, channels: list[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(
            Conv2dNormActivation(count, width, 1, activation_layer=None) for count in channels
        )
        self.position, self.attend = mlp(2, width, width), SelfAttention(width)
        self.mix_middle = Conv2dNormActivation(width, width)
        self.widen = nn.ModuleList(
            nn.Sequential(
                Conv2dNormActivation(width, width, 7, groups=width, activation_layer=None),
                Conv2dNormActivation(width, 2 * width, 1),
                Conv2dNormActivation(2 * width, width, 1, activation_layer=None),
            )
            for _ in range(2)
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = (conv(x) for conv, x in zip(self.lateral, features, strict=True))
        tokens = self.attend(_tokens(coarse), self.position(_cell_centres(coarse)))
        coarse = tokens.transpose(1, 2).unflatten(2, coarse.shape[2:])
        middle = self.mix_middle(
            middle + F.interpolate(coarse, scale_factor=2) + F.max_pool2d(fine, 2)
        )
        for block in self.widen:
            middle = middle + block(middle)
        return [fine + F.interpolate(middle, scale_factor=2), middle]


class EdgeNetwork(QueryNetwork):
    weight_decay = 0.05

    def __init__(self, settings: Cafod, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.objective = EdgeObjective(settings)
        self.queries, self.dense_score = settings.queries, settings.dense_score
        self.backbone, width = make_backbone(settings, pretrained), settings.channels
        self.pyramid = Pyramid(self.backbone.feature_info.channels(), width)
        self.dense_hidden = Conv2dNormActivation(width, width)
        self.dense_class, self.dense_box = nn.Linear(width, classes), nn.Linear(width, 4)
        self.to_query = nn.Linear(width, width)
        self.decoder = nn.ModuleList(
            DecoderLayer(width, 2, classes, settings.cfp) for _ in range(settings.layers)
        )
        nn.init.constant_(self.dense_class.bias, RARE_OBJECT_LOGIT)
        nn.init.zeros_(self.dense_box.weight)
        nn.init.constant_(self.dense_box.bias, -2.0)

    def guess(self, pictures: Tensor) -> Guesses:
        levels = self.pyramid(self.backbone(normalised(pictures)))
        hidden = self.dense_hidden(levels[1])
        # Box arithmetic needs more than bfloat16's eight bits.
        with torch.autocast(pictures.device.type, enabled=False):
            return self._decode([level.float() for level in levels], hidden.float())

    def _decode(self, levels: list[Tensor], hidden: Tensor) -> Guesses:
        cells, tokens = _cell_centres(hidden), _tokens(hidden)
        reach = self.dense_box(tokens).clamp(max=0.5).exp()
        xyxy = torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], dim=2)
        dense = Guess(self.dense_class(tokens), xyxy)

        # Local peaks go first, so that one large object does not take every query.
        heat = dense.logits.detach().amax(dim=2).unflatten(1, hidden.shape[2:])[:, None]
        rank = heat - 2 * (F.max_pool2d(heat, 3, 1, 1) - heat).clamp(max=0.75)
        chosen = rank.flatten(1).topk(min(self.queries, len(cells)), dim=1).indices

        def pick(values: Tensor) -> Tensor:
            return values.gather(1, chosen[..., None].expand(-1, -1, values.shape[2]))

        queries, cxcywh = self.to_query(pick(tokens)), box_convert(pick(xyxy), "xyxy", "cxcywh")
        layers = []
        for layer in self.decoder:
            queries, cxcywh, logits = layer(queries, cxcywh.detach(), levels)
            layers.append(Guess(logits, box_convert(cxcywh, "cxcywh", "xyxy")))
        return Guesses(layers, Proposals(cells, dense, pick(dense.logits)))

    def scores(self, guesses: Guesses) -> Tensor:
        own = super().scores(guesses)
        assert guesses.proposals
        return (own * guesses.proposals.chosen_logits.sigmoid()).sqrt() if self.dense_score else own

    def record_features(self, features: list[Tensor]) -> RemovableHandle:
        return self.pyramid.register_forward_hook(lambda _, __, levels: features.extend(levels))

    def rate_share(self, parameter: str) -> float:
        return 0.3 if parameter.startswith("backbone") else 1
