"""`beltwatch stage NAME`, which is what dvc.yaml calls."""

import os
from importlib import import_module
from inspect import signature

from beltwatch.common.errors import UserError
from beltwatch.config.workspace import Workspace
from beltwatch.processes.programs import RESTORE_ONLY
from beltwatch.processes.supervision import explained, supervise


def stage(name: str, candidates: list[str]) -> None:
    workspace = Workspace.find()
    title = " ".join([name, *candidates])
    if name != "check":  # that one runs every time, and takes a moment
        supervise(title)
    if name == "train" and RESTORE_ONLY in os.environ:
        raise UserError(f"{title}: the worker's result is not in DVC's remote. Run it again.")
    run = getattr(import_module(f"beltwatch.stages.{name}"), name)
    try:
        signature(run).bind(workspace, *candidates)
    except TypeError as error:
        raise UserError(f"stage {name}: {error}. dvc.yaml shows how to call it.") from None
    with explained(title, workspace):
        run(workspace, *candidates)
