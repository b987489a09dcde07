"""Writes a comparison down: in reports/, and in MLflow."""

from beltwatch.common.files import write_json
from beltwatch.data.frames import FrameSet
from beltwatch.data.sets import hash_of_test_set
from beltwatch.evaluation.metrics import metrics
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.formatting import as_text
from beltwatch.reporting.page import Report, render_page
from beltwatch.reporting.plots import write_plots
from beltwatch.tracking.runs import Runs


def log_entry(runs: Runs, name: str, entry: Entry, tags: dict[str, str]) -> str:
    """Puts its figures in its child run, and returns that run's id."""
    figures = metrics(entry.evidence)
    tags = tags | {"test_data_hash": hash_of_test_set(runs.workspace)}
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
    runs.log(runs.parent(), tags={"test_data_hash": hash_of_test_set(workspace)})
