"""A timm backbone with features at strides 8, 16 and 32."""

import logging
from pickle import UnpicklingError
from typing import Any

import timm
from safetensors import SafetensorError

from beltwatch.common.errors import UserError
from beltwatch.config.schema import Cafod

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier goes unused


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
        if pretrained and from_file:
            _check_loaded(backbone, str(settings.weights))
    except (OSError, KeyError, RuntimeError, UnpicklingError, SafetensorError) as error:
        raise UserError(
            f"Could not load the '{settings.weights}' weights of {settings.backbone}: {error}\n"
            f"Without internet, fetch model.safetensors from huggingface.co/timm/"
            f"{settings.backbone} elsewhere and give its path as `weights` in params.yaml."
        ) from error
    if settings.weights is not None:
        _freeze_first_stage(backbone)
    return backbone


def _check_loaded(backbone: Any, file: str) -> None:
    """For some models, timm passes over tensors whose names it does not know."""
    stored = timm.models.load_state_dict(file).values()
    first, *_, last = (p for p in backbone.parameters() if p.ndim > 1)
    for own in (first, last):
        alike = (tensor for tensor in stored if tensor.shape == own.shape)
        if not any(own.allclose(tensor.to(own), equal_nan=True) for tensor in alike):
            raise RuntimeError("they are another network's.")


def _freeze_first_stage(backbone: Any) -> None:
    """Pretrained edges need no tuning, and their large maps are a third of a step's cost."""
    stage = backbone.feature_info.info[-4]["module"].replace(".", "_")
    names, parameters = zip(*backbone.named_parameters(), strict=True)
    inside = [i for i, name in enumerate(names) if name.replace(".", "_").startswith(stage)]
    for parameter in parameters[: max(inside, default=-1) + 1]:
        parameter.requires_grad_(False)
