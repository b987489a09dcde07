"""A study's last stage. It judges nothing and promotes nothing."""

from beltwatch.common.errors import UserError
from beltwatch.config.studies import STUDIES
from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import read_set
from beltwatch.reporting.gathering import imported_entries, read_entry
from beltwatch.reporting.page import Report
from beltwatch.reporting.publish import log_entry, write_report
from beltwatch.reporting.studies import study_tables
from beltwatch.tracking.runs import Runs


def tabulate(workspace: Workspace) -> None:
    if workspace.study not in STUDIES:
        raise UserError(f"{workspace.root} is not a study. Run `beltwatch study NAME`.")
    study, test_set = STUDIES[workspace.study], read_set(workspace, "test")
    imported, notes = imported_entries(workspace, test_set) if study.takes_imported else ({}, [])
    entries = {name: read_entry(workspace, name) for name in workspace.params.candidates} | imported
    runs = Runs(workspace)
    for name, entry in entries.items():
        log_entry(runs, name, entry, {"study": workspace.study})
    tables = study_tables(workspace.study, entries)
    write_report(runs, Report(study.title, None, tables, entries, notes), test_set)
    runs.close_parent("FINISHED")
