"""Some of the models that params.yaml can name, with their size and cost."""

from typing import Any

from beltwatch.config.params import candidate_from
from beltwatch.detectors.cost import gflops, parameter_count
from beltwatch.detectors.families import family

STOCK: dict[str, dict[str, Any]] = {
    "cafod": {"detector": "cafod"},
    "cafod-fast": {"detector": "cafod", "preset": "fast"},
    "cafod-paper": {"detector": "cafod", "preset": "paper"},
    "yolov5s": {"detector": "light-yolo", "preset": "yolov5s"},
    "light-yolo": {"detector": "light-yolo"},
    "yolo26n": {"detector": "yolo", "model": "yolo26n.yaml"},
    "yolo11n": {"detector": "yolo", "model": "yolo11n.yaml"},
    "yolov8n": {"detector": "yolo", "model": "yolov8n.yaml"},
}


def describe(name: str, classes: int = 2) -> dict[str, Any]:
    settings = candidate_from(STOCK[name])
    network, view = family(settings).load(classes, None), settings.view
    return {
        "name": name,
        "parameters": parameter_count(network),
        "gflops": gflops(network, view),
        "input": f"{view.width}x{view.height}",
        "candidate": STOCK[name],
        "licence": family(settings).licence,
    }
