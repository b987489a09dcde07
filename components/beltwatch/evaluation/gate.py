"""The gate: which candidates may ship, and whether one of them replaces the champion."""

from dataclasses import dataclass, field

import numpy as np

from beltwatch.config.schema import Gate
from beltwatch.evaluation.bootstrap import interval
from beltwatch.evaluation.scores import Group, Scores
from beltwatch.inference.bundle import Verdict


@dataclass(frozen=True)
class Evidence:
    scores: Scores
    # For each training camera, the scores of the same recipe trained without it.
    left_out: dict[str, Group] = field(default_factory=dict)
    licence: str = ""

    @property
    def cameras(self) -> dict[str, Group]:
        """Every camera that has objects to find."""
        folds = {f"{name} (left out)": group for name, group in self.left_out.items()}
        return {
            name: group for name, group in (self.scores.cameras | folds).items() if group.overall
        }

    @property
    def unseen(self) -> list[str]:
        seen = set(self.scores.cameras) - set(self.scores.unseen_cameras)
        return [name for name in self.cameras if name not in seen]

    def map50(self, camera: str) -> float:
        overall = self.cameras[camera].overall
        assert overall
        return overall.map50

    @property
    def worst_camera(self) -> str:
        """The worst unseen one, or the worst of all where none is unseen."""
        return min(self.unseen or self.cameras, key=self.map50)

    @property
    def worst_map50(self) -> float:
        return self.map50(self.worst_camera)


def judge(candidate: Evidence, champion: Evidence | None, rules: Gate) -> Verdict:
    reasons = broken_floors(candidate, rules)
    if champion and not _forbidden(champion, rules):  # one that may not ship sets no bar
        reasons += _regressions(candidate, champion, rules)
    if reasons:
        return Verdict("refused", reasons)
    if not candidate.unseen:
        advice = "Label a second camera to prove it across cameras."
        return Verdict("unproved", [f"It was only tested on cameras that it trained on. {advice}"])
    return Verdict("passed")


def _forbidden(evidence: Evidence, rules: Gate) -> list[str]:
    return [
        f"gate.forbidden_licences: {name} is forbidden, and its licence is {evidence.licence}."
        for name in rules.forbidden_licences
        if name.strip().casefold() in evidence.licence.casefold()
    ]


def broken_floors(evidence: Evidence, rules: Gate) -> list[str]:
    reasons = _forbidden(evidence, rules) + [
        f"gate.min_map50: camera {camera} has mAP50 {evidence.map50(camera):.3f}, "
        f"below {rules.min_map50:.3f}."
        for camera in evidence.cameras
        if evidence.map50(camera) < rules.min_map50
    ]
    reasons += [
        f"gate.max_int8_loss: camera {camera} has mAP50 {evidence.map50(camera):.3f}, and had "
        f"{before:.3f} in float. Take `int8` out."
        for camera, before in evidence.scores.float_map50.items()
        if round(before - evidence.map50(camera), 4) > rules.max_int8_loss
    ]
    for name in rules.critical_classes:
        recalls = {
            c: g.classes[name].recall for c, g in evidence.cameras.items() if name in g.classes
        }
        reasons += [
            f"gate.min_critical_recall: camera {camera} has recall {recall:.3f} for {name}, "
            f"below {rules.min_critical_recall:.3f}."
            for camera, recall in recalls.items()
            if recall < rules.min_critical_recall
        ]
        if not recalls:
            reasons.append(f"gate.min_critical_recall: no camera's test frames hold any {name}.")
    for camera, counts in evidence.scores.alarms.items():
        if (counts.missed_share or 0) > rules.max_missed_share:
            reasons.append(
                f"gate.max_missed_share: camera {camera} gave no alarm for {counts.missed} of "
                f"{counts.objects} objects, above {rules.max_missed_share:.1%}."
            )
        if counts.false_per_hour > rules.max_false_alarms_per_hour:
            reasons.append(
                f"gate.max_false_alarms_per_hour: camera {camera} gave {counts.false} in "
                f"{counts.seconds / 60:.1f} minutes, above {rules.max_false_alarms_per_hour:g}/h."
            )
    if (evidence.scores.latency_ms or 0) > rules.max_latency_ms:
        reasons.append(
            f"gate.max_latency_ms: a frame takes {evidence.scores.latency_ms:.1f} ms, "
            f"above {rules.max_latency_ms:g} ms."
        )
    return reasons


def _comparable(candidate: Evidence, champion: Evidence) -> list[str]:
    """Not a camera that only the champion trained on: it has seen those very frames."""
    return [
        camera
        for camera in champion.cameras
        if camera in champion.unseen or camera not in candidate.unseen
    ]


def _gain(candidate: Evidence, champion: Evidence, cameras: list[str]) -> tuple[float, float]:
    """The interval of the difference in mAP50 on each model's worst of these cameras."""
    ours, theirs = (
        np.min([evidence.cameras[camera].resamples for camera in cameras], axis=0)
        for evidence in (candidate, champion)
    )
    return interval(ours - theirs)


def _regressions(candidate: Evidence, champion: Evidence, rules: Gate) -> list[str]:
    gains = {c: _gain(candidate, champion, [c]) for c in _comparable(candidate, champion)}
    return [
        f"gate.max_regression: camera {camera} has mAP50 {candidate.map50(camera):.3f} against the "
        f"champion's {champion.map50(camera):.3f}; the difference is {low:+.3f} to {high:+.3f}."
        for camera, (low, high) in gains.items()
        if high < -rules.max_regression
    ]


def beats_champion(candidate: Evidence, champion: Evidence, rules: Gate) -> bool:
    """Better beyond noise on the worst unseen camera; or level there, and better on another."""
    cameras = _comparable(candidate, champion)
    if broken_floors(champion, rules) or not cameras:
        return True
    deciding = [camera for camera in cameras if camera in candidate.unseen] or cameras
    if _gain(candidate, champion, deciding)[0] > 0:
        return True
    is_level = min(map(candidate.map50, deciding)) >= min(map(champion.map50, deciding))
    return is_level and any(_gain(candidate, champion, [camera])[0] > 0 for camera in cameras)
