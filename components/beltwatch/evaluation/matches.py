"""Matches detections to labelled boxes, with pycocotools."""

import contextlib
import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from beltwatch.common.names import class_key
from beltwatch.data.frames import FrameSet
from beltwatch.inference.detections import Detections

RECALLS = np.linspace(0, 1, 101)  # as pycocotools has them


def precision_curve(
    correct: np.ndarray, boxes: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """The precision at each of RECALLS, of detections ranked best first. Its mean is the AP."""
    weights = np.ones(len(correct)) if weights is None else weights
    hits = np.cumsum(weights * correct)
    precision = np.append(hits / np.cumsum(weights).clip(1e-9), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[np.searchsorted(hits / boxes, RECALLS)]


@dataclass(frozen=True)
class Ranking:
    """One class's detections, best first, judged at IoU 0.5."""

    scores: np.ndarray
    correct: np.ndarray
    frames: np.ndarray  # the frame of each detection
    truth_frames: np.ndarray  # the frame of each labelled box

    def within(self, frames: np.ndarray) -> "Ranking":
        kept = np.isin(self.frames, frames)
        truth = self.truth_frames[np.isin(self.truth_frames, frames)]
        return Ranking(self.scores[kept], self.correct[kept], self.frames[kept], truth)


class Boxes(NamedTuple):
    """All of a set's labelled boxes, or all its detections, frame after frame."""

    frames: np.ndarray
    class_ids: np.ndarray
    xyxy: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, rows: list[Any]) -> "Boxes":
        table = np.array([(f, c, *xyxy, score) for f, c, xyxy, score in rows], float).reshape(-1, 7)
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6])

    def of_frame(self, frame: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.frames, [frame, frame + 1]))


UNMATCHED, UNRANKED = -1, -2  # the second is past the most detections that a frame may have


class Matches:
    def __init__(self, frames: FrameSet, detections: list[Detections]) -> None:
        self.classes = frames.classes
        ids = {class_key(name): index for index, name in enumerate(frames.classes)}
        truth = [
            (index, ids[class_key(box.label)], box.xyxy, 1.0)
            for index, frame in enumerate(frames.frames)
            for box in frame.boxes or ()
        ]
        found = [
            (index, ids[class_key(label)], xyxy, score)
            for index, each in enumerate(detections)
            for label, xyxy, score in zip(
                each.labels, each.xyxy.tolist(), each.scores.tolist(), strict=True
            )
            if class_key(label) in ids
        ]
        self.truth, self.found = Boxes.of(truth), Boxes.of(found)
        # COCO's 100 would cap the recall of a belt full of lumps.
        most = max(100, 2 * max(len(frame.boxes or ()) for frame in frames.frames))
        with contextlib.redirect_stdout(io.StringIO()):
            self._coco = COCOeval(_as_coco(frames, truth), _as_coco(frames, found), "bbox")
            self._coco.params.areaRng, self._coco.params.maxDets = [[0, 1e12]], [most]
            self._coco.evaluate()
        self._results = np.array(self._coco.evalImgs, dtype=object).reshape(len(ids), -1)
        self.rankings = dict(zip(self.classes, map(_ranking, self._results), strict=True))
        self.partners = np.full(len(found), UNRANKED)  # each detection's labelled box, at IoU 0.5
        for result in filter(None, self._results.ravel()):
            self.partners[np.array(result["dtIds"], int) - 1] = result["dtMatches"][0] - 1

    def average_precision(self, frames: np.ndarray) -> np.ndarray:
        """[IoU 0.5 to 0.95, classes] over some of the frames; -1 for a class without boxes."""
        # Matching is done once; pycocotools then accumulates whichever frames it is shown.
        self._coco.evalImgs = self._results[:, frames].ravel().tolist()
        self._coco.params.imgIds = self._coco._paramsEval.imgIds = frames.tolist()
        with contextlib.redirect_stdout(io.StringIO()):
            self._coco.accumulate()
        return self._coco.eval["precision"][..., 0, 0].mean(axis=1)


def _as_coco(frames: FrameSet, boxes: list[Any]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(frames.frames))],
        "categories": [{"id": index} for index in range(len(frames.classes))],
        "annotations": [
            {
                "id": number,  # from 1: pycocotools reads 0 as "no match"
                "image_id": frame,
                "category_id": class_id,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "iscrowd": 0,
                "score": score,
            }
            for number, (frame, class_id, (left, top, right, bottom), score) in enumerate(boxes, 1)
        ],
    }
    coco.createIndex()
    return coco


def _ranking(results: np.ndarray) -> Ranking:
    present = [result for result in results if result]
    scores = np.array([score for result in present for score in result["dtScores"]])
    correct = np.array([match > 0 for result in present for match in result["dtMatches"][0]], bool)
    frames = np.array([result["image_id"] for result in present for _ in result["dtIds"]], int)
    truth = np.array([result["image_id"] for result in present for _ in result["gtIds"]], int)
    order = np.argsort(-scores, kind="stable")
    return Ranking(scores[order], correct[order], frames[order], truth)
