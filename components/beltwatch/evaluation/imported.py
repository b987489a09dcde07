"""Another tool's COCO predictions, kept in imported/NAME.json and scored like a bundle's."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.files import load_json, read_versioned, validate
from beltwatch.data.fingerprints import fingerprints
from beltwatch.data.frames import FrameSet, StoredFrame
from beltwatch.data.readers.coco import Coco, Id
from beltwatch.data.readers.source import Source
from beltwatch.evaluation.matches import Matches
from beltwatch.evaluation.scores import Scores, score
from beltwatch.evaluation.thresholds import pick_thresholds
from beltwatch.inference.detections import Detections

FORMAT_VERSION = 1
_THRESHOLD_WITHOUT_VALIDATION = 0.5
Guess = tuple[str, float, float, float, float, float]  # label, score, left, top, right, bottom
_Length = Annotated[FiniteFloat, Field(ge=0)]


@dataclass
class Imported:
    trained_on: list[str]
    frames: dict[str, list[Guess]] = field(default_factory=dict)  # by the image's SHA-256
    format_version: int = FORMAT_VERSION


class _Result(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    image_id: Id
    category_id: Id
    bbox: tuple[FiniteFloat, FiniteFloat, _Length, _Length]
    score: float = Field(ge=0, le=1)


def read_imported(path: Path) -> Imported:
    return read_versioned(Imported, path, FORMAT_VERSION)


def read_results(results: Path, annotations: Path, source: Source) -> dict[str, list[Guess]]:
    """Every image that `annotations` lists counts as predicted, even with no result."""
    remedy = "Give a JSON list of image_id, category_id, bbox and score, as pycocotools reads it."
    found = validate(list[_Result], load_json(results), results, remedy)
    coco = validate(Coco, load_json(annotations), annotations, "Give a COCO file.")
    labels = {category.id: category.name for category in coco.categories}
    own_name = annotations.absolute().relative_to(source.root).as_posix()
    prints = zip(source.frames, fingerprints(source), strict=True)
    checksums = {frame.name: each.sha256 for frame, each in prints}
    frames, problems = {}, []
    for image in coco.images:
        matching = source.referred_to(image.file_name, own_name)
        if len(matching) == 1:
            frames[image.id] = checksums[matching[0]]
        else:
            problems.append(f"{annotations}: {len(matching)} images fit '{image.file_name}'.")
    guesses: dict[str, list[Guess]] = {sha256: [] for sha256 in frames.values()}
    for index, result in enumerate(found):
        if result.image_id not in frames or result.category_id not in labels:
            problems.append(
                f"{results}, [{index}]: image {result.image_id} or category {result.category_id} "
                f"is not in {annotations.name}. Give the COCO file that the tool predicted on."
            )
            continue
        x, y, width, height = result.bbox
        guess = (labels[result.category_id], result.score, x, y, x + width, y + height)
        guesses[frames[result.image_id]].append(guess)
    if found and max(max(result.bbox) for result in found) <= 1.5:
        problems.append(f"{results}: every bbox is under two pixels. Give them in pixels.")
    if problems:
        raise UserError(list_of("Nothing was imported", problems, most=10))
    return guesses


def score_imported(
    imported: Imported, test_set: FrameSet, val_set: FrameSet, root: Path, beta: float
) -> Scores | None:
    """On the cameras whose test frames it covers whole; None if there is none."""
    frames, detections = _covered(imported, test_set, root)
    if not frames.frames:
        return None
    thresholds = dict.fromkeys(test_set.classes, _THRESHOLD_WITHOUT_VALIDATION)
    validation = _covered(imported, val_set, root)
    if validation[0].frames:
        thresholds |= pick_thresholds(Matches(*validation).rankings, beta)
    scores = score(frames, detections, thresholds, imported.trained_on, None)
    places = [index for index, f in enumerate(test_set.frames) if f.camera in scores.cameras]
    return replace(scores, mistakes=[replace(m, frame=places[m.frame]) for m in scores.mistakes])


def _covered(imported: Imported, frames: FrameSet, root: Path) -> tuple[FrameSet, list[Detections]]:
    def guesses_for(frame: StoredFrame) -> list[Guess] | None:
        return imported.frames.get(hashlib.sha256(frame.read_bytes(root)).hexdigest())

    pairs = [(frame.camera, guesses_for(frame)) for frame in frames.frames]
    partial = {camera for camera, guesses in pairs if guesses is None}
    detections = []
    for guesses in (guesses or [] for camera, guesses in pairs if camera not in partial):
        numbers = np.array([guess[1:] for guess in guesses]).reshape(-1, 5)
        detections.append(Detections(numbers[:, 1:], numbers[:, 0], [g[0] for g in guesses]))
    return frames.of_cameras([c for c in frames.cameras if c not in partial]), detections
