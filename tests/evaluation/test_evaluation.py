from dataclasses import replace

import numpy as np
import pytest

from beltwatch.config.schema import Gate
from beltwatch.data.frames import Box, FrameSet, StoredFrame
from beltwatch.evaluation.bootstrap import resampling_units, weighted_average_precision
from beltwatch.evaluation.gate import Evidence, beats_champion, judge
from beltwatch.evaluation.matches import Matches
from beltwatch.evaluation.metrics import metrics
from beltwatch.evaluation.scores import score
from beltwatch.evaluation.thresholds import pick_thresholds
from beltwatch.inference.detections import Detections
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.tables import camera_table

HIT, MISS = (10, 10, 50, 50), (60, 60, 90, 90)


def frame(camera, order, *labels):
    boxes = tuple(Box(label, HIT) for label in labels)
    return StoredFrame(camera, "", "clip", order, (100, 100), boxes, "", 0, 0)


def found(*guesses):
    xyxy = np.array([box for box, _ in guesses], float).reshape(-1, 4)
    return Detections(xyxy, np.array([value for _, value in guesses]), ["bar"] * len(guesses))


def evidence(trained_on=("a",), latency=10, **hits):
    """Each camera has 100 bars; `hits` says in which of its frames the model finds them."""
    frames = [frame(camera, order, "bar") for camera in hits for order in range(100)]
    detections = [found((HIT, 0.9)) if f.order in hits[f.camera] else found() for f in frames]
    frame_set = FrameSet(["bar", "wood"], frames)
    return Evidence(score(frame_set, detections, {"bar": 0.5}, list(trained_on), latency))


def test_figures_match_a_case_worked_by_hand():
    frames = [frame("a", 0, "bar"), frame("a", 1, "bar"), frame("a", 2), frame("b", 0, "wood")]
    detections = [found((HIT, 0.9)), found((HIT, 0.3)), found((MISS, 0.8)), found()]
    scores = score(FrameSet(["bar", "wood"], frames), detections, {"bar": 0.5}, ["a"], 1)
    seen = scores.groups["seen"]
    bar = (51 + 50 * 2 / 3) / 101  # precision 1 up to recall 0.5, then 2/3
    assert seen.overall.map50 == seen.overall.map50_95 == pytest.approx(bar, abs=1e-4)
    assert (seen.overall.precision, seen.overall.recall, seen.overall.f1) == (0.5, 0.5, 0.5)
    assert seen.false_per_empty_frame == 1
    assert scores.groups["unseen"].false_per_empty_frame is None
    assert scores.groups["pooled"].overall.map50 == pytest.approx(bar / 2, abs=1e-4)


def test_the_bootstrap_scores_as_pycocotools_does():
    rng = np.random.default_rng(0)
    frames = FrameSet(["bar"], [frame("a", order, "bar") for order in range(60)])
    detections = [
        found(*(([HIT, MISS][rng.integers(2)], s) for s in rng.random(2))) for _ in range(60)
    ]
    matches = Matches(frames, detections)
    ours = weighted_average_precision(matches.rankings["bar"], np.ones(60))
    assert ours == pytest.approx(matches.average_precision(np.arange(60))[0, 0])


def test_clips_are_resampled_whole_and_one_long_clip_in_stretches():
    frames = [frame("a", order) for order in range(100)]
    assert resampling_units(frames).tolist() == [order // 5 for order in range(100)]
    clipped = [replace(f, clip=str(f.order // 4)) for f in frames]
    assert resampling_units(clipped).tolist() == [order // 4 for order in range(100)]


def test_the_threshold_falls_between_hits_and_misses_and_a_rare_class_shares_it():
    frames = FrameSet(["bar", "wood"], [frame("a", order, "bar") for order in range(12)])
    rankings = Matches(frames, [found((HIT, 0.6), (MISS, 0.2))] * 12).rankings
    assert pick_thresholds(rankings, 1) == {"bar": 0.4, "wood": 0.4}


GOOD = {"a": range(90), "b": range(80), "c": range(60)}


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (Gate(min_map50=0.7), "gate.min_map50: camera c has mAP50 0.604, below 0.700."),
        (
            Gate(critical_classes=["bar"], min_critical_recall=0.7),
            "gate.min_critical_recall: camera c has recall 0.600 for bar, below 0.700.",
        ),
        (
            Gate(critical_classes=["wood"]),
            "gate.min_critical_recall: no camera's test frames hold any wood.",
        ),
        (Gate(max_latency_ms=5), "gate.max_latency_ms: a frame takes 10.0 ms, above 5 ms."),
    ],
)
def test_a_refusal_names_the_rule_the_camera_and_the_figures(rules, reason):
    assert judge(evidence(**GOOD), None, Gate()).status == "passed"
    verdict = judge(evidence(**GOOD), None, rules)
    assert (verdict.status, verdict.reasons) == ("refused", [reason])


def test_one_camera_is_unproved_and_left_out_scores_prove_or_refuse():
    alone = evidence(a=range(90))
    assert judge(alone, None, Gate()).status == "unproved"
    for hits, status in ((50, "passed"), (5, "refused")):
        left_out = Evidence(alone.scores, evidence(a=range(hits)).scores.cameras)
        assert judge(left_out, None, Gate()).status == status


@pytest.mark.parametrize(
    ("change", "status", "promoted"),
    [
        ({"c": range(45, 100)}, "passed", False),  # five points worse, by chance
        ({"c": range(35, 100)}, "passed", False),  # five points better, by chance
        ({"c": range(90)}, "passed", True),
        ({"b": range(100)}, "passed", True),
        ({"c": range(30)}, "refused", False),
        ({"c": range(90), "a": range(50)}, "refused", False),
    ],
)
def test_noise_neither_promotes_nor_blocks(change, status, promoted):
    candidate, champion = evidence(**GOOD | change), evidence(**GOOD)
    assert judge(candidate, champion, Gate()).status == status
    assert (status == "passed" and beats_champion(candidate, champion, Gate())) == promoted


def test_a_forbidden_licence_is_refused_and_as_champion_sets_no_bar():
    rules = Gate(forbidden_licences=["agpl"])
    yolo = replace(evidence(**GOOD | {"c": range(100)}), licence="AGPL-3.0")
    assert judge(yolo, None, Gate()).status == "passed"
    assert "gate.forbidden_licences" in judge(yolo, None, rules).reasons[0]
    assert judge(evidence(**GOOD), yolo, rules).status == "passed"
    assert beats_champion(evidence(**GOOD), yolo, rules)


@pytest.mark.parametrize(("in_float", "status"), [(0.614, "passed"), (0.615, "refused")])
def test_int8_may_lose_one_point(in_float, status):
    scores = replace(evidence(**GOOD).scores, float_map50={"c": in_float})
    assert judge(Evidence(scores), None, Gate()).status == status


def test_the_champion_gets_no_credit_for_frames_that_it_trained_on():
    champion = evidence(("a", "c"), **GOOD | {"c": range(100)})
    assert judge(evidence(**GOOD), champion, Gate()).status == "passed"


def test_odd_names_stay_text_and_make_valid_metric_names():
    from mlflow.utils.validation import _validate_metric_name

    odd = evidence(**{"a": range(9), "皮带（1）<b>|@": range(9), "../x": range(9)})
    for name in metrics(odd):
        _validate_metric_name(name)
    assert r"\<b\>\|" in camera_table({"model": Entry(odd)}).text
