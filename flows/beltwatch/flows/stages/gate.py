"""The gate stage: judge the candidates, promote the winner, and write it all down."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from beltwatch.config.names import unknown_name
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation import report
from beltwatch.evaluation.gate import Evidence, beats_champion, judge
from beltwatch.evaluation.report import Outcome
from beltwatch.evaluation.scores import Group, Scores, score_bundle
from beltwatch.flows.stages.check import code_hash
from beltwatch.flows.stages.prepare import read_set
from beltwatch.flows.stages.training_record import Training
from beltwatch.inference.bundle import Verdict, checksum, read_manifest, write_manifest
from beltwatch.inference.detector import Detector
from beltwatch.inference.errors import UserError
from beltwatch.inference.files import copy_folder, read_json, replacing_folder, write_json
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
    candidates = {name: _evidence(workspace, name) for name in names}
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
    children = {n: _publish(workspace, runs, n, candidates[n], verdicts[n]) for n in names}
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
    shown = candidates | ({"champion": champion} if champion and not twins else {})
    _report(workspace, runs, outcome, shown)


def _evidence(workspace: Workspace, name: str) -> Evidence:
    work = workspace.work(name)
    return Evidence(read_json(Scores, work.scores), read_json(dict[str, Group], work.folds))


def _registered(workspace: Workspace, version: str) -> Path:
    return registry.download(workspace, f"models:/{registry.MODEL_NAME}/{version}")


def _is_twin(workspace: Workspace, name: str, champion: Path) -> bool:
    ours, theirs = read_manifest(workspace.work(name).bundle), read_manifest(champion)
    return (ours.model_id, ours.view) == (theirs.model_id, theirs.view)


def _score_champion(workspace: Workspace, bundle: Path, test_set: FrameSet) -> Evidence:
    """On today's test frames, with today's code."""
    key = f"{checksum(workspace.frame_set('test'))[:16]}-{code_hash('evaluate')[:16]}"
    remembered = bundle.parent / f"scores-{key}.json"
    if not remembered.exists():
        scores = score_bundle(Detector(bundle, threads=1), test_set, workspace.cameras)
        write_json(remembered, scores, indent=None)
    return Evidence(read_json(Scores, remembered))


def _publish(
    workspace: Workspace, runs: Runs, name: str, evidence: Evidence, verdict: Verdict
) -> str:
    """Put the judged bundle in models/ and its figures in MLflow. Returns the child run's id."""
    work = workspace.work(name)
    manifest = replace(read_manifest(work.bundle), verdict=verdict)
    with replacing_folder(workspace.models / name) as bundle:
        shutil.copytree(work.bundle, bundle, dirs_exist_ok=True)
        write_manifest(bundle, manifest)
    training = read_json(Training, work.training)
    run_id = runs.child(name, training.recipe, training.params, training.history)
    tags = {
        "verdict": verdict.status,
        "mlflow.note.content": "\n\n".join([verdict.status.upper(), *verdict.reasons]),
        "trained_in": training.mlflow_run_id,
        "test_data_hash": checksum(workspace.frame_set("test"))[:16],
    }
    runs.log(run_id, report.metrics(evidence), tags=tags)
    for artifact in (work.detections, workspace.models / name / "manifest.json"):
        runs.client.log_artifact(run_id, str(artifact))
    runs.client.set_terminated(run_id)
    return run_id


def _report(
    workspace: Workspace, runs: Runs, outcome: Outcome, models: dict[str, Evidence]
) -> None:
    page = workspace.reports / "report.md"
    write_json(
        workspace.reports / "metrics.json", {n: report.metrics(e) for n, e in models.items()}
    )
    page.write_text(report.markdown(outcome, models), encoding="utf-8")
    write_json(workspace.outcome, outcome)
    status = outcome.verdicts[outcome.winner].status if outcome.winner else "refused"
    tags = {
        "verdict": status,
        "winner": outcome.winner or "none",
        "champion_version": outcome.champion_version or "none",
        "test_data_hash": checksum(workspace.frame_set("test"))[:16],
        "mlflow.note.content": outcome.text,
    }
    rules = {f"gate.{name}": str(value) for name, value in asdict(workspace.params.gate).items()}
    runs.log(outcome.mlflow_run_id, params=rules, tags=tags)
    runs.client.log_artifact(outcome.mlflow_run_id, str(page))
    runs.close_parent("FINISHED" if outcome.winner else "FAILED")
    print(f"\n{report.camera_table(models)}\n\n{outcome.text}\n")
