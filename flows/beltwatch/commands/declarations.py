"""Declares the workspace's commands."""

from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import add_belt, add_model, bounded, command
from beltwatch.config.studies import STUDIES

TEMPLATES = ("foreign-objects", "sorting")
STAGES = (
    "check",
    "ingest",
    "augment",
    "train",
    "export",
    "evaluate",
    "leave_out",
    "gate",
    "package",
    "tabulate",
)


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name


def register(commands: Any) -> None:
    def declare(name: str, text: str, module: str = "") -> Any:
        """Its module holds a function of the same name."""
        module = module or name.replace("-", "_")
        return command(commands, name, f"beltwatch.commands.{module}:{module}", text)

    def add_path(argument: Any) -> None:
        argument("path", type=Path, metavar="PATH", help="a folder, zip, video or label file")
        add_belt(argument)
        text = "give classes other names, as in --rename 0=coal 1=gangue"
        pairs = {"nargs": "+", "action": "extend", "default": [], "metavar": "OLD=NEW"}
        argument("--rename", dest="renames", **pairs, help=text)
        argument("--encoding", type=encoding, help="of label files and names in a zip, such as gbk")
        argument("--every", type=bounded(int, 1, 10**6), metavar="N", help="of a video's frames")

    def add_json(argument: Any) -> None:
        argument("--json", dest="as_json", action="store_true", help="print JSON")

    def add_template(argument: Any) -> None:
        argument("--template", choices=TEMPLATES, default=TEMPLATES[0], help="the job to do")

    argument = declare("init", "make a workspace")
    argument("folder", type=Path, metavar="DIR")
    add_template(argument)

    declare("upgrade", "give this workspace the installed version's dvc.yaml")

    argument = declare("add", "put a camera's frames and labels under DVC")
    argument("camera", metavar="CAMERA")
    add_path(argument)
    argument("--empty", action="store_true", help="frames without labels show a clear belt")

    argument = declare("add-clips", "add video for the gate to replay")
    argument("camera", metavar="CAMERA")
    argument("path", type=Path, metavar="PATH", help="videos, each with a .json of its objects")
    add_belt(argument)

    argument = declare("inspect", "show what the readers see")
    add_path(argument)
    add_json(argument)
    argument("--sheet", dest="picture", type=Path, metavar="FILE", help="for the contact sheet")

    argument = declare("score", "score a bundle on labelled frames")
    add_model(argument)
    add_path(argument)
    add_json(argument)

    add_json(declare("models", "list the trainable models"))

    argument = declare("simulate", "write simulated cameras")
    argument("folder", type=Path, metavar="DIR")
    add_template(argument)
    argument("--frames", type=bounded(int, 12, 100_000), default=400, help="of the first camera")

    argument = declare("study", "run one of the papers' studies on your cameras")
    argument("name", choices=STUDIES)
    argument("--only", nargs="+", default=[], metavar="ROW", help="run just these rows")
    argument(
        "--set",
        dest="changes",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change every row, as in --set epochs=10 --set view.width=256",
    )

    text = "add another tool's COCO predictions to the comparison"
    argument = declare("import", text, "import_predictions")
    argument("name", metavar="NAME", help="what the tables call it")
    argument("results", type=Path, metavar="RESULTS", help="the COCO results file")
    argument("annotations", type=Path, metavar="COCO", help="whose ids it uses, beside its images")
    argument("--trained-on", nargs="+", default=[], metavar="CAMERA", help="default: as our models")

    argument = declare("up", "start Prefect, its workers and the MLflow UI")
    argument("--no-gpu-pool", action="store_true", help="leave training to other machines")
    argument = declare("worker", "train for a workspace on another machine")
    argument("prefect_url", metavar="URL", help="the Prefect server's")
    argument("--pool", default="gpu", help="default: %(default)s")
    declare("down", "stop what `up` started")

    argument = declare("stage", "run one stage of dvc.yaml, without DVC")
    argument("name", choices=STAGES)
    argument("candidates", nargs="*")
