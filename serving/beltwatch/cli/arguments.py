"""What the site's and the workspace's commands share."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from beltwatch.common.errors import UserError


def command(commands: Any, name: str, function: str, text: str) -> Callable[..., Any]:
    """Declare a command that calls `module:function`. Returns its `add_argument`."""
    module, _, attribute = function.partition(":")
    parser = commands.add_parser(name, help=text, description=text)
    parser.set_defaults(run=lambda **options: getattr(import_module(module), attribute)(**options))
    return parser.add_argument


def add_model(argument: Callable[..., Any]) -> None:
    argument("model", metavar="MODEL", help="a bundle folder, or models:/beltwatch@champion")


def add_belt(argument: Callable[..., Any]) -> None:
    argument("--belt", type=Path, metavar="FILE", help="the belt polygon, as LabelMe saves it")


def add_ruler(argument: Callable[..., Any]) -> None:
    millimetres = {"type": bounded(float, 50, 100_000), "metavar": "MM"}
    argument("--belt-width", **millimetres, help="also give centres and sizes in millimetres")
    argument("--belt-length", **millimetres, help="of the polygon, if the camera looks at a slant")


def bounded(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return kind(text)

    return number


def workspace_feature(name: str, wanted_for: str) -> Callable[..., Any]:
    """A function of the training side, which a site's install does not have."""
    for entry in entry_points(group="beltwatch.workspace", name=name):
        with contextlib.suppress(ModuleNotFoundError):  # without the extra, it is still listed
            return entry.load()
    raise UserError(f"{wanted_for} needs a workspace, and beltwatch's `train` extra.")


def bundle_folder(model: str) -> Path:
    """MODEL as a folder; says so on stderr if the gate has not passed it."""
    from beltwatch.inference.bundle import read_manifest

    folder = Path(model)
    if model.startswith("models:/"):
        folder = workspace_feature("registry", model)(model)
    verdict = read_manifest(folder).verdict
    if verdict.status != "passed":
        print(f"Note: {model} is {verdict.status}. {' '.join(verdict.reasons)}", file=sys.stderr)
    return folder
