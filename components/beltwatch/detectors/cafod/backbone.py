"""A timm backbone with features at strides 8, 16 and 32."""

from pickle import UnpicklingError
from typing import Any

import timm
from safetensors import SafetensorError

from beltwatch.config.schema import Cafod
from beltwatch.inference.errors import UserError


def make_backbone(settings: Cafod, pretrained: bool) -> Any:
    if not timm.is_model(settings.backbone):
        raise UserError(f"params.yaml: backbone '{settings.backbone}' is not a timm model name.")
    from_file = settings.weights not in (None, "imagenet")
    try:
        backbone = timm.create_model(
            settings.backbone,
            features_only=True,
            out_indices=(-3, -2, -1),
            pretrained=pretrained and settings.weights is not None,
            pretrained_cfg_overlay={"file": settings.weights} if from_file else None,
        )
    except (OSError, RuntimeError, UnpicklingError, SafetensorError) as error:
        raise UserError(
            f"Could not load the '{settings.weights}' weights of {settings.backbone}: {error}\n"
            f"Without internet, fetch model.safetensors from huggingface.co/timm/"
            f"{settings.backbone} elsewhere and give its path as `weights` in params.yaml."
        ) from error
    if settings.weights is not None:
        _freeze_first_stage(backbone)
    return backbone


def _freeze_first_stage(backbone: Any) -> None:
    """Pretrained edges need no tuning, and their large maps are a third of a step's cost."""
    stage = backbone.feature_info.info[-4]["module"].replace(".", "_")
    names, parameters = zip(*backbone.named_parameters(), strict=True)
    inside = [i for i, name in enumerate(names) if name.replace(".", "_").startswith(stage)]
    for parameter in parameters[: max(inside, default=-1) + 1]:
        parameter.requires_grad_(False)
