"""The one torch-free detector: evaluation, the command line and the service all run this."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from weakref import WeakValueDictionary

import cv2
import numpy as np

from beltwatch.inference.belt import Belt, on_belt, polygon_in, read_belt
from beltwatch.inference.blindness import blindness
from beltwatch.inference.bundle import BACKGROUND_FILE, BELT_FILE, MODEL_FILE, read_manifest
from beltwatch.inference.detections import Detections, merge_guesses
from beltwatch.inference.images import BitDepth, decode_image, read_header, read_image
from beltwatch.inference.length import length_of
from beltwatch.inference.ruler import Ruler
from beltwatch.inference.runtime import Session, open_session, provider_named
from beltwatch.vision.geometry import (
    Size,
    box_areas,
    clip_boxes,
    scaling,
    size_of,
    warp_boxes,
    warp_points,
)
from beltwatch.vision.view import Cutter, smooth

# Cameras commissioned from one model share its weights in memory.
_SESSIONS: WeakValueDictionary[tuple[str, int, str], Session] = WeakValueDictionary()
MinScore = float | Mapping[str, float] | None


@dataclass(frozen=True)
class _Geometry:
    """All that depends only on a belt and a frame size."""

    size: Size
    polygon: np.ndarray
    cutter: Cutter
    to_frame: np.ndarray
    fixtures: np.ndarray | None  # detail in the view that never moves
    to_mm: np.ndarray | None


class Detector:
    """Runs a bundle. `threads` = 0 uses every core. Safe to call from several threads."""

    def __init__(
        self, bundle: Path, threads: int = 0, fixtures: bool = True, provider: str = "cpu"
    ) -> None:
        self.manifest = read_manifest(bundle)
        self.belt = read_belt(bundle / BELT_FILE) if (bundle / BELT_FILE).exists() else None
        fitted = fixtures and BACKGROUND_FILE in self.manifest.checksums
        self.depth = BitDepth()  # of the camera whose files it is given
        self.background = read_image(bundle / BACKGROUND_FILE) if fitted else None
        key = (self.manifest.checksums[MODEL_FILE], threads, provider)
        self._one_by_one = provider_named(provider) == provider_named("cpu")  # batches gain nothing
        self._session = _SESSIONS[key] = _SESSIONS.get(key) or open_session(
            bundle / MODEL_FILE, threads, provider, self._one_by_one
        )
        self._geometry = lru_cache(maxsize=64)(self._work_out_geometry)

    def detect(
        self,
        frames: Sequence[np.ndarray],
        belts: Sequence[Belt | None] | None = None,
        min_score: MinScore = None,
        ruler: Ruler | None = None,
    ) -> list[Detections]:
        """Objects in BGR frames. Without a belt: the bundle's own, or else the whole frame."""
        geometries = [
            self._geometry(belt or self.belt, size_of(frame), ruler)
            for frame, belt in zip(frames, belts or [None] * len(frames), strict=True)
        ]
        small = [
            geometry.cutter.shrunk(frame)
            for frame, geometry in zip(frames, geometries, strict=True)
        ]
        if self._one_by_one or not geometries:
            return [
                self._detect([s], [g], min_score)[0] for s, g in zip(small, geometries, strict=True)
            ]
        return self._detect(small, geometries, min_score)

    def detect_file(
        self,
        data: bytes,
        name: str,
        belt: Belt | None = None,
        min_score: MinScore = None,
        ruler: Ruler | None = None,
        depth: BitDepth | None = None,
    ) -> Detections:
        """From an image file's bytes. Quicker, since a JPEG is decoded no larger than needed."""
        header = read_header(io.BytesIO(data), name)
        decoded = partial(decode_image, data, name, header=header, depth=depth or self.depth)
        return self.detect_shrunk(header.size, decoded, belt, min_score, ruler)

    def detect_shrunk(
        self,
        size: Size,
        shrunk: Callable[[int], np.ndarray],
        belt: Belt | None,
        min_score: MinScore,
        ruler: Ruler | None,
    ) -> Detections:
        """`shrunk` gives the frame of that size, 1, 2, 4 or 8 times smaller."""
        geometry = self._geometry(belt or self.belt, size, ruler)
        return self._detect([shrunk(geometry.cutter.shrink)], [geometry], min_score)[0]

    def _detect(
        self, small: list[np.ndarray], geometries: list[_Geometry], min_score: MinScore
    ) -> list[Detections]:
        pictures = [
            self._picture(frame, geometry)
            for frame, geometry in zip(small, geometries, strict=True)
        ]
        xyxy, scores = self._session.run(None, {"pictures": np.array(pictures)})
        lowest = self.manifest.thresholds if min_score is None else min_score
        by_class = isinstance(lowest, Mapping) and [lowest[name] for name in self.manifest.classes]
        thresholds = np.array(by_class or lowest)
        return [
            self._to_frame(small[i], geometry, xyxy[i], scores[i], thresholds)
            for i, geometry in enumerate(geometries)
        ]

    def _work_out_geometry(self, belt: Belt | None, size: Size, ruler: Ruler | None) -> _Geometry:
        polygon = polygon_in(belt, size)
        travel = belt.direction if belt else None
        matrix = self.manifest.view.matrix(polygon, size, travel)
        cutter, fixtures = Cutter(self.manifest.view, matrix), None
        if self.background is not None:
            still = cutter.cut(cutter.shrunk(cv2.resize(self.background, size))).astype(np.float32)
            fixtures = still - smooth(still)
        to_mm = ruler.matrix(polygon, size, travel) if ruler else None
        return _Geometry(
            size, polygon.astype(np.float32), cutter, np.linalg.inv(matrix), fixtures, to_mm
        )

    def _picture(self, small: np.ndarray, geometry: _Geometry) -> np.ndarray:
        picture = geometry.cutter.cut(small)
        if geometry.fixtures is not None:
            picture = cv2.subtract(picture, geometry.fixtures, dtype=cv2.CV_8U)
        return self.manifest.view.light(picture)

    def _to_frame(
        self,
        small: np.ndarray,
        geometry: _Geometry,
        xyxy: np.ndarray,
        scores: np.ndarray,
        thresholds: np.ndarray,
    ) -> Detections:
        blind = blindness(small, geometry.polygon / geometry.cutter.shrink)
        if blind or not (scores >= thresholds).any():  # most frames show a clear belt
            return Detections(np.empty((0, 4)), np.empty(0), [], blind)
        xyxy = clip_boxes(xyxy, self.manifest.view.size)
        xyxy, scores, class_ids = merge_guesses(xyxy, scores, thresholds)
        xyxy = clip_boxes(warp_boxes(xyxy, geometry.to_frame), geometry.size)
        visible = box_areas(xyxy) > 1
        allowed = on_belt(xyxy, geometry.polygon) | (not self.manifest.belt_filter)

        def chosen(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
            labels = [self.manifest.classes[class_id] for class_id in class_ids[mask].tolist()]
            return xyxy[mask], scores[mask], labels

        kept, dropped = chosen(visible & allowed), Detections(*chosen(visible & ~allowed))
        return Detections(*kept, None, self._measures(small, kept[0], geometry), dropped)

    def _measures(
        self, small: np.ndarray, xyxy: np.ndarray, geometry: _Geometry
    ) -> dict[str, np.ndarray]:
        if geometry.to_mm is None and not self.manifest.measure:
            return {}
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        in_pixels = {"centre": centres, "size": xyxy[:, 2:] - xyxy[:, :2]}
        if geometry.to_mm is None:
            return in_pixels
        flat = warp_boxes(xyxy, geometry.to_mm)
        in_mm = {
            "centre_mm": warp_points(centres, geometry.to_mm),
            "size_mm": flat[:, 2:] - flat[:, :2],
        }
        to_small = np.linalg.inv(
            geometry.to_mm @ scaling(geometry.cutter.shrink, geometry.cutter.shrink)
        )
        lengths = np.array([length_of(small, box, to_small) for box in flat])
        return in_pixels | in_mm | {"length_mm": lengths}
