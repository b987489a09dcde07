"""The papers' tables, filled with a study's figures."""

from collections.abc import Callable

from beltwatch.config.studies import CAFOD_MODULES
from beltwatch.evaluation.scores import Group
from beltwatch.reporting.entry import Entries, Entry
from beltwatch.reporting.formatting import Table, number, percent
from beltwatch.reporting.tables import SIZE_HEADER, cost_table, error_table, size_cells

Columns = Callable[[Entry], dict[str, str]]  # a row's cells, by heading


def _table(title: str, entries: Entries, *parts: Columns, note: str = "") -> Table:
    cells = [{name: part(entry) for name, entry in entries.items()} for part in parts]
    header, rows = ["model"], {name: [name] for name in entries}
    for part in cells:
        headings = list(dict.fromkeys(heading for row in part.values() for heading in row))
        header += headings
        for name, row in part.items():
            rows[name] += [row.get(heading, "-") for heading in headings]
    return Table(title, header, list(rows.values()), note)


def _map50(group: Group | None) -> str:
    return percent(group.overall.map50 if group and group.overall else None)


def _cameras(entry: Entry) -> dict[str, str]:
    return {name: _map50(group) for name, group in entry.cameras.items()}


def _classes(scope: str) -> Columns:
    def columns(entry: Entry) -> dict[str, str]:
        group = entry.evidence.scores.groups.get(scope)
        return {name: percent(f.map50) for name, f in group.classes.items()} if group else {}

    return columns


def _all(scope: str, entries: Entries) -> Columns:
    """Only over the same frames: imported predictions may cover fewer cameras."""
    groups = [entry.evidence.scores.groups.get(scope) for entry in entries.values()]
    frames = next(filter(None, groups)).frames

    def columns(entry: Entry) -> dict[str, str]:
        group = entry.evidence.scores.groups.get(scope)
        if not (group and group.overall and group.frames == frames):
            return {}
        spread = " to ".join(map(percent, group.map50_interval))
        return {"all": _map50(group), "90% interval": spread}

    return columns


def _settings(*keys: str) -> Columns:
    def columns(entry: Entry) -> dict[str, str]:
        params = entry.training.params if entry.training else {}
        shown = {key: params.get(key) or "" for key in keys}
        return {key: "yes" if value is True else str(value) for key, value in shown.items()}

    return columns


def _at_thresholds(entry: Entry) -> dict[str, str]:
    figures = entry.pooled.overall
    assert figures
    return {"P": number(figures.precision), "R": number(figures.recall), "F1": number(figures.f1)}


def _size(entry: Entry) -> dict[str, str]:
    return dict(zip(SIZE_HEADER, size_cells(entry.network), strict=True))


def study_tables(study: str, entries: Entries) -> list[Table]:
    pooled = _all("pooled", entries)
    by_camera = _table("mAP50 by camera", entries, _cameras, pooled)
    light = _settings("frelu", "small_head", "scheme", "attention")
    match study:
        case "cross-camera":
            return [by_camera]
        case "same-camera":
            return [_table("AP50 by class", entries, _classes("seen"), _all("seen", entries))]
        case "ablation":
            parts = _settings(*CAFOD_MODULES), _classes("pooled"), pooled
            by_class = _table(
                "AP50 by class", entries, *parts, note="Over every camera's test frames."
            )
            return [by_class, by_camera, error_table(entries, by_camera=False)]
        case "light-ablation":
            parts = light, _classes("pooled"), pooled
            return [_table("AP50 by class", entries, *parts, _at_thresholds, _size), by_camera]
        case "light-schemes" | "light-attention":
            return [_table("mAP50 and size", entries, _at_thresholds, pooled, _size)]
    return [_table("mAP50 and size", entries, _at_thresholds, pooled, _size), cost_table(entries)]
