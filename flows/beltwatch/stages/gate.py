"""The gate stage: judge the candidates, promote the winner, and write it all down."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from beltwatch.common.errors import UserError
from beltwatch.common.files import read_json, write_json
from beltwatch.common.names import unknown_name
from beltwatch.common.writing import copy_folder, replacing_folder
from beltwatch.config.workspace import FLOAT, Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.gate import Evidence, beats_champion, judge
from beltwatch.evaluation.outcome import Outcome
from beltwatch.evaluation.scores import Scores
from beltwatch.inference.bundle import (
    MANIFEST_FILE,
    Verdict,
    read_manifest,
    write_manifest,
)
from beltwatch.inference.detector import Detector
from beltwatch.reporting.entry import Entries, Entry
from beltwatch.reporting.page import Report
from beltwatch.reporting.tables import (
    alarm_table,
    camera_table,
    class_table,
    cost_table,
    error_table,
)
from beltwatch.stages.check import cameras_hash, clips_hash, code_hash
from beltwatch.stages.evaluate import score_for_gate
from beltwatch.stages.prepare import read_set
from beltwatch.stages.publish import (
    imported_entries,
    log_entry,
    read_entry,
    test_data_hash,
    write_report,
)
from beltwatch.tracking import registry
from beltwatch.tracking.runs import Runs


def gate(workspace: Workspace, *names: str) -> None:
    """Judge the named candidates, or all of them."""
    with FileLock(workspace.local / "gate.lock"):  # two gates must not both replace one champion
        _gate(workspace, list(names or workspace.params.candidates))


def _gate(workspace: Workspace, names: list[str]) -> None:
    rules, test_set = workspace.params.gate, read_set(workspace, "test")
    for name in set(rules.critical_classes) - set(test_set.classes):
        raise UserError(
            f"params.yaml, gate.critical_classes: {unknown_name(name, test_set.classes)}"
        )
    runs = Runs(workspace)
    entries = {name: read_entry(workspace, name) for name in names}
    candidates = {name: entry.evidence for name, entry in entries.items()}
    version = registry.champion_version(runs.client)
    champion_bundle = _registered(workspace, version) if version else None
    twins = [
        name for name in names if champion_bundle and _is_twin(workspace, name, champion_bundle)
    ]
    champion = None
    if champion_bundle and len(twins) < len(names):
        champion = _score_champion(workspace, champion_bundle, test_set)

    # A candidate with the champion's very weights is the champion, and has nothing to beat.
    verdicts = {n: judge(candidates[n], None if n in twins else champion, rules) for n in names}
    children = {n: _publish(runs, n, entries[n], verdicts[n]) for n in names}
    allowed = [name for name in names if verdicts[name].status != "refused"]
    ranked = sorted(allowed, key=lambda name: -candidates[name].worst_map50)

    def is_improvement(name: str) -> bool:
        if champion_bundle and name in twins:  # new thresholds, or newly proved
            return read_manifest(workspace.models / name) != read_manifest(champion_bundle)
        return champion is None or beats_champion(candidates[name], champion, rules)

    promoted = next(filter(is_improvement, ranked), None)
    if promoted:
        version = registry.promote(workspace, workspace.models / promoted, children[promoted])
    if version:
        copy_folder(_registered(workspace, version), workspace.champion)
    winner = promoted or next(iter(ranked), None)
    outcome = Outcome(verdicts, winner, bool(promoted), version, runs.parent())
    shown = entries | ({"champion": Entry(champion)} if champion and not twins else {})
    _report(runs, outcome, shown, test_set)


def _registered(workspace: Workspace, version: str) -> Path:
    return registry.download(workspace, f"models:/{registry.MODEL_NAME}/{version}")


def _is_twin(workspace: Workspace, name: str, champion: Path) -> bool:
    ours, theirs = read_manifest(workspace.work(name).bundle), read_manifest(champion)
    return (ours.model_id, ours.view) == (theirs.model_id, theirs.view)


def _score_champion(workspace: Workspace, bundle: Path, test_set: FrameSet) -> Evidence:
    """On today's test frames, with today's code."""
    key = f"{test_data_hash(workspace)}-{code_hash('evaluate')[:16]}-{clips_hash(workspace)}"
    remembered = bundle.parent / f"scores-{key}.json"
    if not remembered.exists():
        scores = score_for_gate(workspace, Detector(bundle, threads=1), test_set)
        write_json(remembered, scores, indent=None)
    return Evidence(read_json(Scores, remembered), licence=read_manifest(bundle).licence)


def _publish(runs: Runs, name: str, entry: Entry, verdict: Verdict) -> str:
    """Put the judged bundle in models/ and its figures in MLflow. Returns the child run's id."""
    source, target = runs.workspace.work(name).bundle, runs.workspace.models / name
    with replacing_folder(target) as bundle:
        shutil.copytree(source, bundle, dirs_exist_ok=True, ignore=lambda *_: [FLOAT])
        write_manifest(bundle, replace(read_manifest(source), verdict=verdict))
    note = "\n\n".join([verdict.status.upper(), *verdict.reasons])
    run_id = log_entry(runs, name, entry, {"verdict": verdict.status, "mlflow.note.content": note})
    runs.client.log_artifact(run_id, str(target / MANIFEST_FILE))
    return run_id


def _report(runs: Runs, outcome: Outcome, entries: Entries, test_set: FrameSet) -> None:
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
    workspace.judged_cameras.write_text(cameras_hash(workspace))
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
