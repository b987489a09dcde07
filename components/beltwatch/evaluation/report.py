"""The gate's outcome for people, for `dvc metrics` and for MLflow."""

import dataclasses
import re
from dataclasses import dataclass

from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.scores import Figures, Group
from beltwatch.inference.bundle import Verdict


@dataclass(frozen=True)
class Outcome:
    """What reports/verdict.json holds."""

    verdicts: dict[str, Verdict]
    winner: str | None  # the best candidate that was not refused
    promoted: bool
    champion_version: str | None
    mlflow_run_id: str

    @property
    def headline(self) -> str:
        version = f"version {self.champion_version}"
        standing = f"The champion stays {version}." if self.champion_version else "No champion yet."
        if self.winner is None:
            return f"REFUSED: no candidate passed the gate, and nothing is packaged. {standing}"
        status = self.verdicts[self.winner].status
        if self.promoted:
            return f"{status.upper()}: {self.winner} is now models:/beltwatch@champion ({version})."
        return (
            f"{status.upper()}: {self.winner} is not clearly better than the champion. {standing}"
        )

    @property
    def text(self) -> str:
        lines = [self.headline]
        for name, verdict in self.verdicts.items():
            lines += [f"- {name}: {verdict.status}", *(f"  - {r}" for r in verdict.reasons)]
        return "\n".join(lines)


def metrics(evidence: Evidence) -> dict[str, float]:
    """Flat names that are the same for every candidate, such as `map50/camera/dark/wood`."""
    scores = evidence.scores
    flat = {"latency_ms": scores.latency_ms}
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
    return dict(sorted(flat.items()))


def _safe(name: str) -> str:
    """MLflow refuses most punctuation; spelling it out keeps different names different."""
    return re.sub(r"[^\w -]", lambda match: f"_{ord(match[0]):x}_", name)


def _as_text(cell: str) -> str:
    """Class and camera names are the user's: they must not become Markdown or HTML."""
    return re.sub(r"([|<>\[\]*`\\])", r"\\\1", " ".join(cell.split()))


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [list(map(_as_text, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


_FIGURES = ["mAP50", "mAP50-95", "precision", "recall", "F1"]


def _cells(figures: Figures | None) -> list[str]:
    if figures is None:
        return ["-"] * len(_FIGURES)
    return [f"{value:.3f}" for value in dataclasses.astuple(figures)[1:]]


def _scopes(evidence: Evidence) -> dict[str, Group]:
    scores = evidence.scores
    named = {
        f"{name} ({'unseen' if name in scores.unseen_cameras else 'seen'})": group
        for name, group in scores.cameras.items()
    }
    return named | {f"{name} (left out)": group for name, group in evidence.left_out.items()}


def camera_table(models: dict[str, Evidence], with_groups: bool = False) -> str:
    rows = []
    for model, evidence in models.items():
        groups = {f"all {n}": g for n, g in evidence.scores.groups.items() if with_groups}
        for scope, group in (_scopes(evidence) | groups).items():
            spread = "{:.3f} to {:.3f}".format(*group.map50_interval) if group.overall else "-"
            false = group.false_per_empty_frame
            map50, *others = _cells(group.overall)
            per_empty = "unmeasured" if false is None else f"{false:.3f}"
            rows.append([model, scope, map50, spread, *others, per_empty])
    header = ["model", "camera", "mAP50", "90% interval", *_FIGURES[1:], "false per empty frame"]
    return _table(header, rows)


def class_table(models: dict[str, Evidence]) -> str:
    rows = [
        [model, scope, name, str(figures.boxes), *_cells(figures)]
        for model, evidence in models.items()
        for scope, group in _scopes(evidence).items()
        for name, figures in group.classes.items()
    ]
    return _table(["model", "camera", "class", "boxes", *_FIGURES], rows)


def markdown(outcome: Outcome, models: dict[str, Evidence]) -> str:
    latencies = [[name, f"{evidence.scores.latency_ms:.1f}"] for name, evidence in models.items()]
    sections = [
        "# Gate report",
        outcome.text,
        "## By camera",
        camera_table(models, with_groups=True),
        "## By class",
        class_table(models),
        "## Latency",
        _table(["model", "ms per frame, on one core"], latencies),
    ]
    return "\n\n".join(sections) + "\n"
