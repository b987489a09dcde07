"""CAFOD's paper preset: Deformable DETR from transformers, with CFP before its classifier."""

from collections.abc import Sequence

import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.hooks import RemovableHandle
from torchvision.ops import MLP, box_convert
from transformers import DeformableDetrConfig, DeformableDetrModel

from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.backbone import make_backbone
from beltwatch.detectors.cafod.context import ContextPerception
from beltwatch.detectors.cafod.decoder import RARE_OBJECT_LOGIT
from beltwatch.detectors.cafod.guesses import Guess, Guesses
from beltwatch.detectors.cafod.network import QueryNetwork, normalised
from beltwatch.detectors.cafod.paper_loss import PaperObjective

_FINEST_STRIDE = 8


class FinestMap(nn.Module):
    """The paper's Z_final: the encoder's tokens of its finest level, laid out as a map again."""

    def forward(self, tokens: Tensor, height: int, width: int) -> list[Tensor]:
        rows, columns = height // _FINEST_STRIDE, width // _FINEST_STRIDE
        return [tokens[:, : rows * columns].transpose(1, 2).unflatten(2, (rows, columns))]


class PaperNetwork(QueryNetwork):
    weight_decay = 1e-4

    def __init__(self, settings: Cafod, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.objective = PaperObjective(settings)
        backbone = make_backbone(settings, pretrained)
        config = DeformableDetrConfig(
            backbone_config={
                "model_type": "timm_backbone",
                "backbone": settings.backbone,
                "out_indices": list(range(len(backbone.feature_info)))[-3:],
            },
            num_queries=settings.queries,
            disable_custom_kernels=True,
        )
        self.detr = DeformableDetrModel(config)
        # transformers would start it from random weights, and freeze their batch norms.
        self.detr.backbone.model = freeze_batch_norm_2d(backbone) if settings.weights else backbone
        width = config.d_model
        self.pyramid = FinestMap()
        self.context = ContextPerception() if settings.cfp else None
        self.box_hidden = MLP(width, [width, width])
        self.box, self.classify = nn.Linear(width, 4), nn.Linear(width, classes)
        nn.init.zeros_(self.box.weight)
        self.box.bias.data = torch.tensor([0, 0, -2.0, -2.0])
        nn.init.constant_(self.classify.bias, RARE_OBJECT_LOGIT)

    def guess(self, pictures: Tensor) -> Guesses:
        # Sampling positions run through all of it, and need more than bfloat16's eight bits.
        with torch.autocast(pictures.device.type, enabled=False):
            found = self.detr(normalised(pictures))
            [features] = self.pyramid(found.encoder_last_hidden_state, *pictures.shape[1:3])
            points = found.init_reference_points.clamp(1e-5, 1 - 1e-5)
            start = F.pad((points / (1 - points)).log(), (0, 2))
            layers = found.intermediate_hidden_states.unbind(dim=1)
            return Guesses([self._read(queries, start, features) for queries in layers])

    def _read(self, queries: Tensor, start: Tensor, features: Tensor) -> Guess:
        cxcywh = (start + self.box(self.box_hidden(queries).relu())).sigmoid()
        if self.context is not None:
            queries = self.context(queries, cxcywh.detach(), features)
        return Guess(self.classify(queries), box_convert(cxcywh, "cxcywh", "xyxy"))

    def record_features(self, features: list[Tensor]) -> RemovableHandle:
        """The decoder reads the encoder's tokens, not a map."""
        return self.pyramid.register_forward_hook(lambda _, given, __: features.append(given[0]))

    def as_maps(self, features: Sequence[Tensor], height: int, width: int) -> list[Tensor]:
        [tokens] = features
        return self.pyramid(tokens, height, width)

    def rate_share(self, parameter: str) -> float:
        """At the paper's 0.002, these are Deformable DETR's own rates."""
        if any(part in parameter for part in ("backbone", "sampling_offsets", "reference_points")):
            return 0.01
        return 0.1 if parameter.startswith("detr") else 1
