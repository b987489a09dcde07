"""Data for `dvc plots`, whose axes dvc.yaml names."""

from pathlib import Path

import numpy as np

from beltwatch.common.files import write_json
from beltwatch.common.writing import replacing_folder
from beltwatch.evaluation.matches import RECALLS
from beltwatch.reporting.entry import Entries


def write_plots(folder: Path, entries: Entries, classes: list[str]) -> None:
    names = [*classes, "(nothing)"]
    with replacing_folder(folder) as new:
        for model, entry in entries.items():
            history = entry.training.history if entry.training else {}
            plots: dict[str, list[dict]] = {
                "loss": [
                    {"epoch": epoch, "train": metrics["train/loss"], "val": metrics["val/loss"]}
                    for epoch, metrics in history.items()
                ]
            }
            if why := entry.pooled.diagnosis:
                mean = np.mean(list(why.curves.values()), axis=0) if why.curves else []
                plots["precision_recall"] = [
                    {"recall": round(float(recall), 2), "precision": round(float(precision), 3)}
                    for recall, precision in zip(RECALLS, mean, strict=False)
                ]
                plots["confusion"] = [  # DVC's template counts rows
                    {"labelled": names[labelled], "found": names[found]}
                    for (labelled, found), count in np.ndenumerate(why.confusion)
                    for _ in range(count)
                ]
            for kind, rows in plots.items():
                if rows:
                    write_json(new / kind / f"{model}.json", rows, indent=None)
