"""What the gate and a study share: gathering each model's results, and writing them down."""

from beltwatch.common.files import read_json, write_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.imported import read_imported, score_imported
from beltwatch.evaluation.metrics import metrics
from beltwatch.evaluation.records import NetworkSummary, Training
from beltwatch.evaluation.scores import Group, Scores
from beltwatch.inference.bundle import checksum, read_manifest
from beltwatch.reporting.entry import Entries, Entry
from beltwatch.reporting.formatting import as_text
from beltwatch.reporting.page import Report, render_page
from beltwatch.reporting.plots import write_plots
from beltwatch.stages.prepare import read_set
from beltwatch.tracking.runs import Runs


def read_entry(workspace: Workspace, name: str) -> Entry:
    work = workspace.work(name)
    network = (
        read_json(NetworkSummary, work.network_summary) if work.network_summary.exists() else None
    )
    # DVC restores this file with its bundle only where dvc.yaml lists it.
    manifest = read_manifest(work.bundle)
    is_own = network and network.model_id == manifest.model_id
    folds = read_json(dict[str, Group], work.folds)
    return Entry(
        Evidence(read_json(Scores, work.scores), folds, manifest.licence),
        read_json(Training, work.training),
        network if is_own else None,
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


def test_data_hash(workspace: Workspace) -> str:
    return checksum(workspace.frame_set("test"))[:16]


def log_entry(runs: Runs, name: str, entry: Entry, tags: dict[str, str]) -> str:
    """Puts its figures in its child run, and returns that run's id."""
    figures, tags = (
        metrics(entry.evidence),
        tags | {"test_data_hash": test_data_hash(runs.workspace)},
    )
    if training := entry.training:
        run_id = runs.child(name, training.recipe, training.params, training.history)
        tags["trained_in"] = training.mlflow_run_id
        runs.client.log_artifact(run_id, str(runs.workspace.work(name).detections))
        costs = {"training_seconds": training.seconds, "training_mb": training.memory_mb}
        figures |= {key: value for key, value in costs.items() if value}
    else:
        run_id = runs.child(name, name, {}, {})
    if network := entry.network:
        figures |= {key: getattr(network, key) for key in ("parameters", "gflops", "size_mb")}
    runs.log(run_id, figures, tags=tags)
    runs.client.set_terminated(run_id)
    return run_id


def write_report(runs: Runs, report: Report, test_set: FrameSet) -> None:
    """Into reports/, and into the open MLflow run."""
    workspace, entries = runs.workspace, report.entries
    folder = workspace.reports
    write_json(folder / "metrics.json", {name: metrics(e.evidence) for name, e in entries.items()})
    write_plots(folder / "plots", entries, test_set.classes)
    sections = [f"# {report.title}", report.outcome.text if report.outcome else ""]
    sections += [*(table.markdown for table in report.tables), *map(as_text, report.notes)]
    pages = {
        "report.md": "\n\n".join(filter(None, sections)) + "\n",
        "report.html": render_page(report, test_set, workspace.cameras),
    }
    for name, text in pages.items():
        (folder / name).write_text(text, encoding="utf-8")
        runs.client.log_artifact(runs.parent(), str(folder / name))
    runs.log(runs.parent(), tags={"test_data_hash": test_data_hash(workspace)})
