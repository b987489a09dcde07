"""`beltwatch study`."""

import subprocess

from beltwatch.common.errors import UserError
from beltwatch.config.workspace import Workspace
from beltwatch.processes.programs import environment
from beltwatch.stages.graph.study import prepare_study


def study(name: str, only: list[str], changes: list[str]) -> None:
    space = prepare_study(Workspace.find(), name, only, changes)
    command = ["dvc", "--wait-for-lock", "repro"]
    if subprocess.run(command, cwd=space.root, env=environment()).returncode:
        raise UserError(f"The study stopped; the cause is above. Run it again to resume {name}.")
    print("\n" + (space.reports / "report.md").read_text("utf-8"))
    print(f"The full report: {space.reports / 'report.html'}")
