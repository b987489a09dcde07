"""The models that params.yaml can name, with their size and cost."""

from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from beltwatch.config.schema import Cafod, Candidate, Yolo
from beltwatch.detectors.families import family

STOCK: dict[str, Candidate] = {
    "cafod": Cafod(),
    "yolo26n": Yolo(model="yolo26n.yaml"),
    "yolo11n": Yolo(model="yolo11n.yaml"),
    "yolov8n": Yolo(model="yolov8n.yaml"),
}


def describe(name: str, settings: Candidate, classes: int = 2) -> dict[str, Any]:
    network, view = family(settings).load(settings, classes, None), settings.view
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.zeros(1, view.height, view.width, 3, dtype=torch.uint8))
    return {
        "name": name,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "gflops": round(counter.get_total_flops() / 1e9, 2),
        "input": f"{view.width}x{view.height}",
        "licence": family(settings).LICENCE,
    }
