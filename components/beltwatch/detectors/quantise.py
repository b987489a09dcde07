"""Turns an exported network's backbone into 8-bit integers."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static


class _Pictures(CalibrationDataReader):
    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"pictures": picture[None]} for picture in self._pictures), None)


def quantise(model: Path, pictures: Iterable[np.ndarray], out: Path) -> None:
    """Heads and sampling stay in float: a score or a position needs more than 256 steps."""
    nodes = onnx.load(model).graph.node
    chosen = [n.name for n in nodes if "/backbone/" in n.name]
    is_normalised = any(n.op_type == "LayerNormalization" and n.name in chosen for n in nodes)
    logging.disable(logging.WARNING)
    quantize_static(
        model,
        out,
        _Pictures(pictures),
        nodes_to_quantize=chosen,
        # A layer norm's input has a few channels so large that the others would round to nothing.
        op_types_to_quantize=["Conv"] if is_normalised else ["Conv", "Relu", "Clip", "Add"],
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # or the sums overflow on a processor without VNNI
    )
    logging.disable(logging.NOTSET)
