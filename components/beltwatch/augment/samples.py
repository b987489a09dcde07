"""Turns a step of the plan into the picture and the boxes that a trainer learns from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beltwatch.augment import camera_faults
from beltwatch.augment.mosaic import draw_crop, draw_tiles, with_noise
from beltwatch.augment.paste import paste
from beltwatch.config.schema import Augment
from beltwatch.data.frames import FrameSet
from beltwatch.vision.geometry import (
    UNIT_SQUARE,
    Size,
    box_areas,
    box_overlaps,
    clip_boxes,
    scaling,
    size_of,
    warp_boxes,
    warp_image,
    warp_points,
)
from beltwatch.vision.view import LETTERBOX_GREY, View

_ZOOM = 1.25  # frames are kept larger than the view, so that a second warp costs no sharpness
_CACHE_BYTES = 2**30
_LEAST_VISIBLE = 0.2


@dataclass(frozen=True)
class Sample:
    picture: np.ndarray  # [height, width, 3] BGR
    xyxy: np.ndarray  # [N, 4] in the picture's pixels
    class_ids: np.ndarray  # [N]
    belt: np.ndarray  # [points, 2]

    def moved(self, picture: np.ndarray, matrix: np.ndarray) -> "Sample":
        """This sample's labels on its warped picture, without objects that have left it."""
        whole = warp_boxes(self.xyxy, matrix)
        xyxy = clip_boxes(whole, size_of(picture))
        kept = box_areas(xyxy) > _LEAST_VISIBLE * box_areas(whole)
        return Sample(picture, xyxy[kept], self.class_ids[kept], warp_points(self.belt, matrix))


class Samples:
    """A set's frames as one view sees them, plain or augmented."""

    def __init__(self, frames: FrameSet, root: Path, view: View, settings: Augment) -> None:
        self.frames, self.root, self.view, self.settings = frames, root, view, settings
        self._matrices: dict[tuple[str, Size], np.ndarray] = {}
        self._cache: dict[tuple[int, float], Sample] = {}
        self._frames_with: dict[int, list[int]] = {}
        for index, frame in enumerate(frames.frames):
            for class_id in frames.class_ids(frame):
                self._frames_with.setdefault(int(class_id), []).append(index)

    def __len__(self) -> int:
        return len(self.frames.frames)

    def plain(self, index: int) -> Sample:
        """The frame as the detector would show it to the network."""
        cut = self._cut(index, 1)
        return Sample(self.view.light(cut.picture), cut.xyxy, cut.class_ids, cut.belt)

    def augmented(self, step: np.void) -> Sample:
        rng, settings = np.random.default_rng(step["seed"]), self.settings
        sample = self._cut(int(step["frame"]), _ZOOM)
        if settings.mosaic and rng.random() < settings.mosaic:
            sample = self._mosaic(sample, rng)
        if self._frames_with and rng.random() < settings.paste:
            sample = self._with_pasted(sample, rng)
        matrix = step["matrix"] @ scaling(1 / _ZOOM, 1 / _ZOOM)
        level = sample.picture[::8, ::8].mean() * rng.uniform(0.2, 1.3)
        picture = warp_image(sample.picture, matrix, self.view.size, level)
        if rng.random() < settings.clutter:
            picture = camera_faults.clutter(picture, warp_points(sample.belt, matrix), rng)
        for chance, fault in (
            (settings.overlay, camera_faults.overlay),
            (settings.grey, camera_faults.to_grey),
            (settings.degrade, camera_faults.degrade),
        ):
            if rng.random() < chance:
                picture = fault(picture, rng)
        return sample.moved(self.view.light(picture), matrix)

    def _cut(self, index: int, zoom: float) -> Sample:
        if (index, zoom) in self._cache:
            return self._cache[index, zoom]
        frame = self.frames.frames[index]
        belt, key = self.frames.polygon(frame), (frame.camera, frame.size)
        if key not in self._matrices:
            self._matrices[key] = self.view.matrix(belt, frame.size)
        whole = Sample(frame.read(self.root), frame.xyxy, self.frames.class_ids(frame), belt)
        picture = self.view.cut(whole.picture, self._matrices[key], zoom)
        sample = whole.moved(picture, scaling(zoom, zoom) @ self._matrices[key])
        if len(self._cache) * picture.nbytes < _CACHE_BYTES:
            self._cache[index, zoom] = sample
        return sample

    def _mosaic(self, first: Sample, rng: np.random.Generator) -> Sample:
        """Crops of `first` and of seven other frames. All of it counts as belt."""
        picture, xyxy, class_ids = np.empty_like(first.picture), [], []
        for index, (left, top, right, bottom) in enumerate(draw_tiles(size_of(picture), rng)):
            source = self._cut(int(rng.integers(len(self))), _ZOOM) if index else first
            size = (right - left, bottom - top)
            matrix = draw_crop(source.belt, source.xyxy, size, rng)
            tile = source.moved(warp_image(source.picture, matrix, size, LETTERBOX_GREY), matrix)
            picture[top:bottom, left:right] = with_noise(tile.picture, rng)
            xyxy.append(tile.xyxy + np.array([left, top, left, top]))
            class_ids.append(tile.class_ids)
        belt = UNIT_SQUARE * size_of(picture)
        return Sample(picture, np.concatenate(xyxy), np.concatenate(class_ids), belt)

    def _with_pasted(self, sample: Sample, rng: np.random.Generator) -> Sample:
        class_ids = sorted(self._frames_with)
        weights = np.array([len(self._frames_with[class_id]) for class_id in class_ids]) ** 0.25
        class_id = rng.choice(class_ids, p=weights / weights.sum())
        donor = self._cut(int(rng.choice(self._frames_with[class_id])), _ZOOM)
        alone = (box_overlaps(donor.xyxy, donor.xyxy) > 0.1 * box_areas(donor.xyxy)).sum(1) == 1
        choices = donor.xyxy[alone & (donor.class_ids == class_id)]
        if not len(choices):
            return sample
        picture, box = sample.picture.copy(), rng.choice(choices)

        # A patch of plain load goes in too, or the seam alone would give the object away.
        span = box[2:] - box[:2]
        corner = rng.random(2) * (size_of(donor.picture) - span)
        decoy = np.concatenate([corner, corner + span])
        if not box_overlaps(decoy[None], donor.xyxy).any():
            paste(picture, sample.xyxy, sample.belt, donor.picture, decoy, rng)

        landed = paste(picture, sample.xyxy, sample.belt, donor.picture, box, rng)
        if landed is None:
            return sample
        xyxy = np.vstack([sample.xyxy, landed])
        return Sample(picture, xyxy, np.append(sample.class_ids, class_id), sample.belt)
