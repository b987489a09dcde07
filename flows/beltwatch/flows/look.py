"""Commands that need no workspace: inspect, score, models and simulate."""

import json
import tempfile
from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import bundle_folder
from beltwatch.common.errors import UserError
from beltwatch.data.classes import classes_in, parse_renames, rename
from beltwatch.data.readers.source import Source
from beltwatch.data.scan import scan
from beltwatch.data.survey import describe, findings, sheet, summary
from beltwatch.inference.belt import read_belt
from beltwatch.inference.images import IMAGE_SUFFIXES, write_image


def _read(path: Path, belt: Path | None, renames: list[str], **options: Any) -> Source:
    polygon, source = read_belt(belt) if belt else None, scan(path, **options)
    source.belt = polygon or source.belt
    rename(source, parse_renames(renames, classes_in(source)))
    return source


def inspect(path: Path, as_json: bool, picture: Path | None, **reading: Any) -> None:
    if picture and picture.suffix.lower() not in IMAGE_SUFFIXES:
        raise UserError(f"--sheet {picture}: give a name that ends in .jpg or .png.")
    if picture and picture.resolve().is_relative_to(path.resolve()):
        raise UserError(f"--sheet {picture}: it would lie among the frames. Give another place.")
    source = _read(path, **reading)
    found = findings(source)
    found = summary(source) | found
    if not (picture or as_json):
        picture = Path(tempfile.mkdtemp(prefix="beltwatch-"), "sheet.jpg")
    if picture:
        write_image(picture, sheet(source))
    print(json.dumps(found) if as_json else f"{describe(found)}\ncontact sheet: {picture}")


def score(model: str, path: Path, as_json: bool, **reading: Any) -> None:
    from beltwatch.evaluation import report
    from beltwatch.evaluation.gate import Evidence
    from beltwatch.evaluation.loose import score_source
    from beltwatch.reporting.entry import Entry
    from beltwatch.reporting.tables import camera_table, class_table

    bundle, source = bundle_folder(model), _read(path, **reading)
    scores = score_source(bundle, source, source.belt if reading["belt"] else None)
    if as_json:
        pooled = report.metrics(Evidence(scores)).items()
        print(json.dumps({k.replace("/pooled", "", 1): v for k, v in pooled if "/pooled" in k}))
    else:
        shown = {model: Entry(Evidence(scores))}
        tables = f"{camera_table(shown).text}\n\n{class_table(shown).text}"
        print(tables.replace(" (unseen)", " " * 9))  # only a workspace knows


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
