"""The figures as `dvc metrics` and MLflow take them."""

import dataclasses
import re

from beltwatch.evaluation.gate import Evidence


def metrics(evidence: Evidence) -> dict[str, float]:
    """Flat names that are the same for every candidate, such as `map50/camera/dark/wood`."""
    scores = evidence.scores
    flat = {} if scores.latency_ms is None else {"latency_ms": scores.latency_ms}
    if evidence.unseen:
        flat["map50/worst_unseen"] = evidence.worst_map50
    scopes = scores.groups | {f"camera/{_safe(name)}": g for name, g in scores.cameras.items()}
    scopes |= {f"left_out/{_safe(name)}": group for name, group in evidence.left_out.items()}
    for scope, group in scopes.items():
        parts = {f"{scope}/{_safe(name)}": figures for name, figures in group.classes.items()}
        if group.overall:
            parts[scope] = group.overall
            flat[f"map50_low/{scope}"], flat[f"map50_high/{scope}"] = group.map50_interval
        for part, figures in parts.items():
            values = dataclasses.asdict(figures).items()
            flat |= {f"{name}/{part}": value for name, value in values if name != "boxes"}
        if group.false_per_empty_frame is not None:
            flat[f"false_per_empty_frame/{scope}"] = group.false_per_empty_frame
        if why := group.diagnosis:
            flat |= {f"tide_{kind}/{scope}": cost for kind, cost in why.errors.items()}
            if why.off_belt_share is not None:
                flat[f"off_belt_share/{scope}"] = why.off_belt_share
    for camera, counts in scores.alarms.items():
        flat[f"false_alarms_per_hour/camera/{_safe(camera)}"] = round(counts.false_per_hour, 2)
        if counts.missed_share is not None:
            flat[f"missed_share/camera/{_safe(camera)}"] = round(counts.missed_share, 4)
    return dict(sorted(flat.items()))


def _safe(name: str) -> str:
    """MLflow refuses most punctuation; spelling it out keeps different names different."""
    return re.sub(r"[^\w -]", lambda match: f"_{ord(match[0]):x}_", name)
