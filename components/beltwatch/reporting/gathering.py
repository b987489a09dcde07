"""Gathers each model's results for a comparison."""

from beltwatch.common.files import read_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.data.sets import read_set
from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.imported import read_imported, score_imported
from beltwatch.evaluation.records import NetworkSummary, Training
from beltwatch.evaluation.scores import Group, Scores
from beltwatch.inference.bundle import read_manifest
from beltwatch.reporting.entry import Entries, Entry


def read_entry(workspace: Workspace, name: str) -> Entry:
    work = workspace.work(name)
    scores = read_json(Scores, work.scores)
    folds = read_json(dict[str, Group], work.folds)
    return Entry(
        Evidence(scores, folds, read_manifest(work.bundle).licence),
        read_json(Training, work.training),
        read_json(NetworkSummary, work.network_summary),
    )


def imported_entries(workspace: Workspace, test_set: FrameSet) -> tuple[Entries, list[str]]:
    """Also returns a note on each that leaves cameras out."""
    entries, notes = {}, []
    for path in sorted(workspace.imported.glob("*.json")):
        sets, beta = (test_set, read_set(workspace, "val")), workspace.params.thresholds.beta
        scores = score_imported(read_imported(path), *sets, workspace.cameras, beta)
        if scores and scores.groups["pooled"].overall:
            entries[f"{path.stem} (imported)"] = Entry(Evidence(scores))
        if lacking := [c for c in test_set.cameras if not scores or c not in scores.cameras]:
            notes.append(
                f"{path.stem} is not scored on {', '.join(lacking)}: "
                "some of their test frames have no imported predictions."
            )
    return entries, notes
