"""What the gate tells: in the terminal, in reports/ and in MLflow."""

from dataclasses import asdict
from pathlib import Path

from beltwatch.common.files import write_json
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.outcome import Outcome
from beltwatch.inference.bundle import (
    MANIFEST_FILE,
    read_manifest,
)
from beltwatch.reporting.entry import Entries, Entry
from beltwatch.reporting.gathering import imported_entries
from beltwatch.reporting.page import Report
from beltwatch.reporting.publish import log_entry, write_report
from beltwatch.reporting.tables import (
    alarm_table,
    camera_table,
    class_table,
    cost_table,
    error_table,
)
from beltwatch.tracking.runs import Runs


def log_judged(runs: Runs, name: str, entry: Entry, bundle: Path) -> str:
    """Returns the id of the candidate's run."""
    verdict = read_manifest(bundle).verdict
    note = "\n\n".join([verdict.status.upper(), *verdict.reasons])
    run_id = log_entry(runs, name, entry, {"verdict": verdict.status, "mlflow.note.content": note})
    runs.client.log_artifact(run_id, str(bundle / MANIFEST_FILE))
    return run_id


def write_gate_report(runs: Runs, outcome: Outcome, entries: Entries, test_set: FrameSet) -> None:
    """It closes the pipeline's run in MLflow."""
    workspace = runs.workspace
    imported, notes = imported_entries(workspace, test_set)
    for name, entry in imported.items():
        log_entry(runs, name, entry, {})
    entries = entries | imported
    tables = [camera_table(entries, with_groups=True)]
    tables += [table(entries) for table in (alarm_table, class_table, error_table, cost_table)]
    tables = [table for table in tables if table.rows]
    write_report(runs, Report("Gate report", outcome, tables, entries, notes), test_set)
    write_json(workspace.outcome, outcome)
    tags = {
        "verdict": outcome.status,
        "winner": outcome.winner or "none",
        "champion_version": outcome.champion_version or "none",
        "mlflow.note.content": outcome.text,
    }
    rules = {f"gate.{name}": str(value) for name, value in asdict(workspace.params.gate).items()}
    runs.log(outcome.mlflow_run_id, params=rules, tags=tags)
    runs.close_parent("FINISHED" if outcome.winner else "FAILED")
    print("", camera_table(entries).text, *notes, "", outcome.text, sep="\n")
    print("Why: reports/report.html\n")
