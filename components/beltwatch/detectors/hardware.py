"""Whether this machine has what a training needs."""

import shutil
from dataclasses import replace
from pathlib import Path

import torch

from beltwatch.common.errors import UserError
from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.backbone import make_backbone


def describe_device() -> str:
    if not torch.cuda.is_available():
        if Path("/proc/driver/nvidia/gpus").is_dir() and shutil.which("nvidia-smi"):
            raise UserError(
                f"there is an NVIDIA driver, but torch {torch.__version__} cannot use it. Check "
                "CUDA_VISIBLE_DEVICES, and install a torch for the CUDA that nvidia-smi shows."
            )
        return "none, so training uses the CPU"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        raise UserError(f"{error}\nInstall a torch that was built for this card.") from None
    free, whole = torch.cuda.mem_get_info()
    return f"{torch.cuda.get_device_name()}, {free / 1e9:.0f} of {whole / 1e9:.0f} GB free"


def describe_weights(settings: Cafod, root: Path) -> str:
    """Downloads them if need be, as the first training would."""
    if settings.weights not in (None, "imagenet"):
        settings = replace(settings, weights=str(root / str(settings.weights)))
    make_backbone(settings, pretrained=True)
    return f"{settings.backbone} from {settings.weights or 'nothing'}"
