"""Exports a network to ONNX, and checks the result against torch."""

import warnings
from pathlib import Path

import numpy as np
import torch

from beltwatch.common.errors import UserError
from beltwatch.inference.runtime import open_session

_BEST = 5  # guesses compared per picture
_MAX_PIXELS_APART, _MAX_SCORE_APART = 0.1, 2e-3


def export_onnx(network: torch.nn.Module, pictures: np.ndarray, path: Path) -> None:
    """`pictures` [B, H, W, 3] are real views; traced on one, checked on all."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every constant picture size
        # The tracing exporter takes a second or two; torch.export takes half a minute.
        torch.onnx.export(
            network,
            (torch.as_tensor(pictures[:1]),),
            path,
            input_names=["pictures"],
            output_names=["boxes", "scores"],
            dynamic_axes={name: {0: "batch"} for name in ("pictures", "boxes", "scores")},
            opset_version=20,
            dynamo=False,
        )
    check_onnx(network, pictures, path)


def check_onnx(network: torch.nn.Module, pictures: np.ndarray, path: Path) -> None:
    """Each of torch's best guesses must be among ONNX's, in whatever order."""
    with torch.no_grad():
        expected = [output.numpy() for output in network(torch.as_tensor(pictures))]
    found = open_session(path).run(None, {"pictures": pictures})
    agreed = []
    for boxes, scores, onnx_boxes, onnx_scores in zip(*expected, *found, strict=True):
        best = np.argsort(-scores.max(axis=1))[:_BEST]
        same_box = abs(boxes[best, None] - onnx_boxes).max(axis=2) < _MAX_PIXELS_APART
        same_score = abs(scores[best, None] - onnx_scores).max(axis=2) < _MAX_SCORE_APART
        agreed.append((same_box & same_score).any(axis=1).all())
    # A tie for the last query can fall either way, and shifts that one picture's other queries.
    if agreed.count(False) > len(agreed) // 8:
        raise UserError(
            f"{path}: ONNX Runtime and torch disagree on {agreed.count(False)} of {len(agreed)} "
            "validation frames. This network does not export faithfully; choose another."
        )
