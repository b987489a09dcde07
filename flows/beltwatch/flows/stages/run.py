"""`beltwatch stage NAME`, which is what dvc.yaml calls."""

from importlib import import_module
from inspect import signature

from beltwatch.config.workspace import Workspace
from beltwatch.flows.commands import STAGE_MODULES
from beltwatch.inference.errors import UserError


def run_stage(name: str, candidates: list[str]) -> None:
    workspace = Workspace.find()
    stage = getattr(import_module(f"beltwatch.flows.stages.{STAGE_MODULES[name]}"), name)
    try:
        signature(stage).bind(workspace, *candidates)
    except TypeError as error:
        raise UserError(f"stage {name}: {error}. dvc.yaml shows how to call it.") from None
    stage(workspace, *candidates)
