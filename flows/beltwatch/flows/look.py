"""Commands that need no workspace: inspect, score, models and simulate."""

import json
from pathlib import Path

from beltwatch.cli.arguments import bundle_folder
from beltwatch.data.scan import describe, scan, summary
from beltwatch.inference.errors import UserError


def inspect(path: Path, as_json: bool) -> None:
    source = scan(path)
    print(json.dumps(summary(source)) if as_json else describe(source))


def score(model: str, path: Path, belt: Path | None, as_json: bool) -> None:
    from beltwatch.evaluation import report
    from beltwatch.evaluation.gate import Evidence
    from beltwatch.evaluation.loose import score_source
    from beltwatch.inference.belt import read_belt
    from beltwatch.reporting.entry import Entry
    from beltwatch.reporting.tables import camera_table, class_table

    scores = score_source(bundle_folder(model), scan(path), read_belt(belt) if belt else None)
    if as_json:
        pooled = report.metrics(Evidence(scores)).items()
        print(json.dumps({k.replace("/pooled", "", 1): v for k, v in pooled if "/pooled" in k}))
    else:
        shown = {model: Entry(Evidence(scores))}
        print(f"{camera_table(shown).text}\n\n{class_table(shown).text}")


def models(as_json: bool) -> None:
    from beltwatch.detectors import catalogue

    rows = [catalogue.describe(name) for name in catalogue.STOCK]
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        print("{name:12}{parameters:>12,} parameters {gflops:7.2f} GFLOPs at {input}".format(**row))


def simulate(folder: Path, template: str, frames: int) -> None:
    from beltwatch.simulate.cameras import write_cameras

    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Give a new folder.")
    for camera in write_cameras(folder, frames, template == "sorting"):
        print(f"Wrote the simulated camera {camera}")
