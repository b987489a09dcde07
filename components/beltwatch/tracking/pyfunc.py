"""Lets `mlflow.pyfunc.load_model` run a registered bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.inference.blindness import REMEDIES
from beltwatch.inference.detector import Detector


class BundleModel:
    def __init__(self, bundle: Path) -> None:
        self.detector = Detector(bundle)

    def predict(self, frames: Sequence[np.ndarray]) -> list[list[dict[str, Any]]]:
        """BGR frames -> each frame's detections."""
        results = self.detector.detect(frames)
        for index, found in enumerate(results):
            if found.blind:
                raise UserError(f"frame {index}: {REMEDIES[found.blind]}")
        return [found.to_dicts() for found in results]


def _load_pyfunc(path: str) -> BundleModel:
    return BundleModel(Path(path))
