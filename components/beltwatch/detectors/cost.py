"""What a network costs to hold, to run and to train."""

import resource

import torch
from torch.utils.flop_counter import FlopCounterMode

from beltwatch.detectors.job import pick_device
from beltwatch.vision.view import View


def parameter_count(network: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def gflops(network: torch.nn.Module, view: View) -> float:
    """Of convolutions, matrix products and attention; a multiply-add counts as two."""
    with FlopCounterMode(display=False) as counter:
        network.requires_grad_(False)(torch.zeros(1, view.height, view.width, 3, dtype=torch.uint8))
    return round(counter.get_total_flops() / 1e9, 2)


def peak_memory() -> tuple[str, float]:
    """The training device's name, and the most megabytes that this process has held on it."""
    if pick_device().type == "cuda":
        return torch.cuda.get_device_name(), round(torch.cuda.max_memory_reserved() / 1e6)
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"CPU × {torch.get_num_threads()}", round(kibibytes * 1024 / 1e6)
