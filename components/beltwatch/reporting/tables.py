"""The tables of every report."""

import dataclasses

from beltwatch.evaluation.records import NetworkSummary
from beltwatch.evaluation.scores import Figures
from beltwatch.evaluation.tide import ERRORS
from beltwatch.reporting.entry import Entries
from beltwatch.reporting.formatting import Table, number, percent

_FIGURES = ["mAP50", "mAP50-95", "precision", "recall", "F1"]
SIZE_HEADER = ["parameters, M", "GFLOPs", "size, MB"]
ERROR_NAMES = ["Cls", "Loc", "Cls + Loc", "Duplicate", "Bkgd", "Missed"]
_ERRORS_NOTE = (
    "Each type is the points of mAP50 that putting it right would gain. Off belt is the share of "
    "detections whose centre lies beside the belt, counted before the belt filter."
)


def _cells(figures: Figures | None) -> list[str]:
    values = dataclasses.astuple(figures)[1:] if figures else [None] * len(_FIGURES)
    return list(map(number, values))


def camera_table(entries: Entries, with_groups: bool = False) -> Table:
    rows = []
    for model, entry in entries.items():
        groups = {f"all {n}": g for n, g in entry.evidence.scores.groups.items() if with_groups}
        for scope, group in (entry.cameras | groups).items():
            spread = "{:.3f} to {:.3f}".format(*group.map50_interval) if group.overall else "-"
            false = group.false_per_empty_frame
            map50, *others = _cells(group.overall)
            per_empty = "unmeasured" if false is None else number(false)
            rows.append([model, scope, map50, spread, *others, per_empty])
    header = ["model", "camera", "mAP50", "90% interval", *_FIGURES[1:], "false per empty frame"]
    return Table("By camera", header, rows)


def class_table(entries: Entries) -> Table:
    rows = [
        [model, scope, name, str(figures.boxes), *_cells(figures)]
        for model, entry in entries.items()
        for scope, group in entry.cameras.items()
        for name, figures in group.classes.items()
    ]
    return Table("By class", ["model", "camera", "class", "boxes", *_FIGURES], rows)


def error_table(entries: Entries, by_camera: bool = True) -> Table:
    rows = [
        [model, scope, *(percent(why.errors.get(e)) for e in ERRORS), percent(why.off_belt_share)]
        for model, entry in entries.items()
        for scope, group in ((entry.cameras if by_camera else {}) | {"all": entry.pooled}).items()
        if (why := group.diagnosis)
    ]
    return Table(
        "Error types", ["model", "camera", *ERROR_NAMES, "off belt, %"], rows, _ERRORS_NOTE
    )


def alarm_table(entries: Entries) -> Table:
    rows = [
        [
            model,
            camera,
            number(c.seconds / 60, 1),
            *map(str, (c.objects, c.missed, c.repeated, c.false)),
        ]
        for model, entry in entries.items()
        for camera, c in entry.evidence.scores.alarms.items()
    ]
    header = ["model", "camera", "minutes", "objects", "missed", "alarmed twice", "false alarms"]
    return Table("Alarms on clips", header, rows)


def cost_table(entries: Entries) -> Table:
    rows = []
    for model, entry in entries.items():
        network, training, scores = entry.network, entry.training, entry.evidence.scores
        if scores.latency_ms is not None:
            rows.append(
                [
                    model,
                    *size_cells(network),
                    number(scores.latency_ms, 1),
                    number(scores.memory_mb, 0),
                    number(training.seconds or None, 0) if training else "-",
                    number(training.memory_mb, 0) if training else "-",
                    (training and training.device) or "-",
                ]
            )
    header = ["model", *SIZE_HEADER, "ms a frame", "MB to run", "s to train", "MB to train"]
    note = "A frame is timed from its bytes to its boxes, in ONNX Runtime on one core."
    return Table("Cost", [*header, "trained on"], rows, note)


def size_cells(network: NetworkSummary | None) -> list[str]:
    if network is None:
        return ["-"] * len(SIZE_HEADER)
    return [
        number(network.parameters, 2, 1e-6),
        number(network.gflops, 1),
        number(network.size_mb, 1),
    ]
