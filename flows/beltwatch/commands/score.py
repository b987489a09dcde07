"""`beltwatch score`."""

import json
from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import bundle_folder
from beltwatch.commands.reading import read_source
from beltwatch.evaluation.folder_scores import score_source
from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.metrics import metrics
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.tables import camera_table, class_table


def score(model: str, path: Path, as_json: bool, **reading: Any) -> None:
    bundle, source = bundle_folder(model), read_source(path, **reading)
    scores = score_source(bundle, source, source.belt if reading["belt"] else None)
    if as_json:
        pooled = metrics(Evidence(scores)).items()
        print(json.dumps({k.replace("/pooled", "", 1): v for k, v in pooled if "/pooled" in k}))
    else:
        shown = {model: Entry(Evidence(scores))}
        tables = f"{camera_table(shown).text}\n\n{class_table(shown).text}"
        print(tables.replace(" (unseen)", " " * 9))  # only a workspace knows
