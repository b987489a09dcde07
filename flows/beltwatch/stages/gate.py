"""The stage that judges the candidates, promotes the winner, and writes it all down."""

from filelock import FileLock

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import hash_of_test_set, read_set
from beltwatch.reporting.entry import Entry
from beltwatch.reporting.gate_report import log_judged, write_gate_report
from beltwatch.reporting.gathering import read_entry
from beltwatch.stages.graph.cache_keys import cameras_hash, clips_hash, code_hash
from beltwatch.tracking.promotion import Contest
from beltwatch.tracking.runs import Runs


def gate(workspace: Workspace, *names: str) -> None:
    """Judge the named candidates, or all of them."""
    with FileLock(workspace.local / "gate.lock"):  # two gates must not both replace one champion
        _gate(workspace, list(names or workspace.params.candidates))


def _gate(workspace: Workspace, names: list[str]) -> None:
    test_set = read_set(workspace, "test")
    for name in workspace.params.gate.critical_classes:
        if name not in test_set.classes:
            raise UserError(
                f"params.yaml, gate.critical_classes: {unknown_name(name, test_set.classes)}"
            )
    runs = Runs(workspace)
    entries = {name: read_entry(workspace, name) for name in names}
    candidates = {name: entry.evidence for name, entry in entries.items()}
    key = f"{hash_of_test_set(workspace)}-{code_hash('evaluate')[:16]}-{clips_hash(workspace)}"
    contest = Contest(runs, candidates, test_set, key)
    run_ids = {
        name: log_judged(runs, name, entry, contest.write_bundle(name))
        for name, entry in entries.items()
    }
    outcome = contest.promote_best(run_ids, runs.parent())
    if contest.champion and not contest.twins:
        entries["champion"] = Entry(contest.champion)
    write_gate_report(runs, outcome, entries, test_set)
    workspace.judged_cameras.write_text(cameras_hash(workspace))
