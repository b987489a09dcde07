"""Declares the workspace's commands."""

from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import add_belt, add_model, bounded, command

STAGE_MODULES = {
    "check": "check",
    "ingest": "prepare",
    "augment": "prepare",
    "train": "train",
    "export": "train",
    "evaluate": "evaluate",
    "leave_out": "evaluate",
    "gate": "gate",
    "package": "package",
}


def register(commands: Any) -> None:
    def declare(name: str, function: str, text: str) -> Any:
        return command(commands, name, f"beltwatch.flows.{function}", text)

    def add_path(argument: Any) -> None:
        argument("path", type=Path, metavar="PATH", help="a folder, or one COCO or CSV file")

    def add_json(argument: Any) -> None:
        argument("--json", dest="as_json", action="store_true", help="print JSON")

    argument = declare("init", "setup:init", "make a workspace")
    argument("folder", type=Path, metavar="DIR")

    argument = declare("add", "setup:add", "put a camera's frames and labels under DVC")
    argument("camera", metavar="CAMERA")
    add_path(argument)
    add_belt(argument)
    argument("--empty", action="store_true", help="frames without labels show a clear belt")

    argument = declare("inspect", "look:inspect", "show what the readers see")
    add_path(argument)
    add_json(argument)

    argument = declare("score", "look:score", "score a bundle on labelled frames")
    add_model(argument)
    add_path(argument)
    add_belt(argument)
    add_json(argument)

    add_json(declare("models", "look:models", "list the trainable models"))

    argument = declare("simulate", "look:simulate", "write three simulated cameras")
    argument("folder", type=Path, metavar="DIR")
    argument("--frames", type=bounded(int, 12, 100_000), default=400, help="of the first camera")

    argument = declare("up", "services:up", "start Prefect, its workers and the MLflow UI")
    argument("--no-gpu-pool", action="store_true", help="leave training to other machines")
    declare("down", "services:down", "stop what `up` started")

    argument = declare("stage", "stages.run:run_stage", "run one stage of dvc.yaml, without DVC")
    argument("name", choices=STAGE_MODULES)
    argument("candidates", nargs="*")
