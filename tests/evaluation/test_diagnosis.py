"""TIDE, the confusion matrix and the mistakes, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from beltwatch.config.studies import STUDIES
from beltwatch.data.frames import Box, FrameSet, StoredFrame
from beltwatch.detectors.heat import grad_cam
from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.scores import score
from beltwatch.inference.detections import Detections, merge_guesses
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.studies import study_tables
from support.boxes import FAR, OBJECT, SHIFTED, detections

LEFT_HALF = [(0, 0), (0.6, 0), (0.6, 1), (0, 1)]


def scored(*cases):
    """Each case is a frame: the class of its one object, and what was found."""
    frames = [
        StoredFrame("a", "", "clip", order, (100, 100), (Box(label, OBJECT),), "", 0, 0)
        for order, (label, _) in enumerate(cases)
    ]
    frame_set = FrameSet(["bar", "wood"], frames, {"a": LEFT_HALF})
    return score(frame_set, [found for _, found in cases], {"bar": 0.5, "wood": 0.5}, ["a"], 1)


HIT = ("bar", OBJECT, 0.6)
WOOD = ("wood", detections(("wood", OBJECT, 0.6)))
HALF = 51 / 101  # the AP of finding one object of two


@pytest.mark.parametrize(
    ("guesses", "kind", "cost"),
    [
        ([], "missed", (1 - HALF) / 2),
        ([("bar", SHIFTED, 0.9)], "loc", (1 - HALF / 2) / 2),
        ([("wood", OBJECT, 0.9)], "cls", (1 - HALF + 1 / 2) / 2),
        ([HIT, ("wood", SHIFTED, 0.9)], "both", 1 / 2 / 2),
        ([HIT, ("bar", FAR, 0.9)], "background", 1 / 3 / 2),
        ([("bar", OBJECT, 0.9), ("bar", OBJECT, 0.8)], "duplicate", 50 / 101 / 3 / 2),
    ],
)
def test_each_error_type_costs_what_mending_it_would_gain(guesses, kind, cost):
    scores = scored(("bar", detections(HIT)), ("bar", detections(*guesses)), WOOD)
    errors = scores.groups["pooled"].diagnosis.errors
    assert errors == pytest.approx(dict.fromkeys(errors, 0) | {kind: cost}, abs=1e-4)


def test_confusion_off_belt_share_and_mistakes():
    filtered = replace(detections(HIT), dropped=detections(("bar", FAR, 0.9), ("bar", FAR, 0.1)))
    quiet = [WOOD] * 4  # so that the mistakes are not taken for one object's passage
    scores = scored(
        ("bar", detections(("wood", OBJECT, 0.7))),
        *quiet,
        ("bar", filtered),
        ("wood", detections(("wood", OBJECT, 0.3), ("bar", FAR, 0.8))),
    )
    why = scores.groups["pooled"].diagnosis
    assert why.confusion == [[1, 1, 0], [0, 4, 1], [1, 0, 0]]
    assert why.off_belt_share == 2 / 8
    assert np.mean(why.curves["bar"]) == pytest.approx(HALF / 2, abs=1e-3)
    assert [(m.kind, m.frame, m.score, m.error) for m in scores.mistakes] == [
        ("miss", 0, 0, None),
        ("miss", 6, 0.3, None),
        ("false alarm", 6, 0.8, "background"),
        ("false alarm", 0, 0.7, "cls"),
    ]


def test_a_frame_full_of_lumps_loses_none():
    corners = np.array([(x, y) for x in range(0, 200, 10) for y in range(0, 100, 10)], float)
    boxes = np.hstack([corners, corners + 8])
    guesses = np.repeat(boxes, 20, axis=0)
    xyxy, scores, _ = merge_guesses(guesses, np.linspace(1, 0.6, 4000)[:, None], np.array([0.5]))
    frame = StoredFrame("a", "", "", 0, (200, 100), tuple(Box("coal", b) for b in boxes), "", 0, 0)
    found = [Detections(xyxy, scores, ["coal"] * len(xyxy))]
    figures = (
        score(FrameSet(["coal"], [frame]), found, {"coal": 0.5}, [], 1).groups["pooled"].overall
    )
    assert (figures.map50, figures.recall, figures.precision) == (1, 1, 1)


def test_grad_cam_weighs_channels_by_their_mean_gradient():
    features = torch.tensor([[[[1.0, 2]], [[3, 0]]]])
    gradient = torch.tensor([[[[4.0, 0]], [[-1, -1]]]])
    assert grad_cam([features], [gradient]).tolist() == [[0, 4]]


@pytest.mark.parametrize("study", STUDIES)
def test_every_study_tabulates_its_rows(study):
    good, half = scored(("bar", detections(HIT)), WOOD), scored(("bar", detections()), WOOD)
    table = study_tables(study, {"good": Entry(Evidence(good)), "half": Entry(Evidence(half))})[0]
    assert [row[table.header.index("all")] for row in table.rows] == ["100.0", "50.0"]
