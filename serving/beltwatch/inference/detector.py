"""The one torch-free detector: evaluation, the command line and the service all run this."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import cv2
import numpy as np

from beltwatch.inference.belt import Belt, on_belt, polygon_in, read_belt
from beltwatch.inference.blindness import blindness
from beltwatch.inference.bundle import BACKGROUND_FILE, BELT_FILE, MODEL_FILE, read_manifest
from beltwatch.inference.detections import Detections, merge_guesses
from beltwatch.inference.errors import UserError
from beltwatch.inference.geometry import (
    Size,
    box_areas,
    clip_boxes,
    size_of,
    warp_boxes,
    warp_points,
)
from beltwatch.inference.images import read_image
from beltwatch.inference.ruler import Ruler
from beltwatch.inference.view import smooth

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
import onnxruntime

# Cameras commissioned from one model share its weights in memory.
_SESSIONS: WeakValueDictionary[tuple[str, int], onnxruntime.InferenceSession] = (
    WeakValueDictionary()
)


@dataclass(frozen=True)
class _Aim:
    """All that depends only on a belt and a frame size."""

    polygon: np.ndarray
    matrix: np.ndarray
    fixtures: np.ndarray | None  # detail in the view that never moves
    to_mm: np.ndarray | None


def open_session(model: Path, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from decoding the next frame.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise UserError(f"{model}: cannot be run ({error}). Export the bundle again.") from None


class Detector:
    """Runs a bundle. `threads` = 0 uses every core. Safe to call from several threads."""

    def __init__(self, bundle: Path, threads: int = 0, fixtures: bool = True) -> None:
        self.manifest = read_manifest(bundle)
        self.belt = read_belt(bundle / BELT_FILE) if (bundle / BELT_FILE).exists() else None
        fitted = fixtures and BACKGROUND_FILE in self.manifest.checksums
        self.background = read_image(bundle / BACKGROUND_FILE) if fitted else None
        key = (self.manifest.checksums[MODEL_FILE], threads)
        self._session = _SESSIONS[key] = _SESSIONS.get(key) or open_session(
            bundle / MODEL_FILE, threads
        )
        self._aim = lru_cache(maxsize=64)(self._take_aim)

    def detect(
        self,
        frames: Sequence[np.ndarray],
        belts: Sequence[Belt | None] | None = None,
        min_score: float | Mapping[str, float] | None = None,
        ruler: Ruler | None = None,
    ) -> list[Detections]:
        """Objects in BGR frames. Without a belt: the bundle's own, or else the whole frame."""
        aims = [
            self._aim(belt or self.belt, size_of(frame), ruler)
            for frame, belt in zip(frames, belts or [None] * len(frames), strict=True)
        ]
        if not aims:
            return []
        pictures = [self._picture(frame, aim) for frame, aim in zip(frames, aims, strict=True)]
        xyxy, scores = self._session.run(None, {"pictures": np.stack(pictures)})
        lowest = self.manifest.thresholds if min_score is None else min_score
        by_class = isinstance(lowest, Mapping) and [lowest[name] for name in self.manifest.classes]
        thresholds = np.array(by_class or lowest)
        return [
            self._to_frame(frames[i], aim, xyxy[i], scores[i], thresholds)
            for i, aim in enumerate(aims)
        ]

    def _take_aim(self, belt: Belt | None, size: Size, ruler: Ruler | None) -> _Aim:
        polygon = polygon_in(belt, size)
        matrix = self.manifest.view.matrix(polygon, size)
        fixtures = None
        if self.background is not None:
            still = self.manifest.view.cut(cv2.resize(self.background, size), matrix)
            fixtures = still.astype(np.float32) - smooth(still.astype(np.float32))
        return _Aim(
            polygon.astype(np.float32),
            matrix,
            fixtures,
            ruler.matrix(polygon, size) if ruler else None,
        )

    def _picture(self, frame: np.ndarray, aim: _Aim) -> np.ndarray:
        picture = self.manifest.view.cut(frame, aim.matrix)
        if aim.fixtures is not None:
            picture = cv2.subtract(picture, aim.fixtures, dtype=cv2.CV_8U)
        return self.manifest.view.light(picture)

    def _to_frame(
        self,
        frame: np.ndarray,
        aim: _Aim,
        xyxy: np.ndarray,
        scores: np.ndarray,
        thresholds: np.ndarray,
    ) -> Detections:
        if blind := blindness(frame, aim.polygon):
            return Detections(np.empty((0, 4)), np.empty(0), [], blind)
        xyxy = clip_boxes(xyxy, self.manifest.view.size)
        xyxy, scores, class_ids = merge_guesses(xyxy, scores, thresholds)
        xyxy = clip_boxes(warp_boxes(xyxy, np.linalg.inv(aim.matrix)), size_of(frame))
        visible = box_areas(xyxy) > 1
        allowed = on_belt(xyxy, aim.polygon) | (not self.manifest.belt_filter)

        def chosen(mask: np.ndarray) -> Detections:
            labels = [self.manifest.classes[class_id] for class_id in class_ids[mask]]
            return Detections(xyxy[mask], scores[mask], labels)

        kept = chosen(visible & allowed)
        measures = self._measures(kept.xyxy, aim)
        return replace(kept, measures=measures, dropped=chosen(visible & ~allowed))

    def _measures(self, xyxy: np.ndarray, aim: _Aim) -> dict[str, np.ndarray]:
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        in_pixels = {"centre": centres, "size": xyxy[:, 2:] - xyxy[:, :2]}
        if aim.to_mm is None:
            return in_pixels if self.manifest.measure else {}
        flat = warp_boxes(xyxy, aim.to_mm)
        in_mm = {"centre_mm": warp_points(centres, aim.to_mm), "size_mm": flat[:, 2:] - flat[:, :2]}
        return in_pixels | in_mm
