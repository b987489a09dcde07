"""`beltwatch init` and `beltwatch add`."""

import shutil
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from ruamel.yaml import CommentedSeq

from beltwatch.common.errors import UserError
from beltwatch.common.yaml_file import parse_yaml
from beltwatch.config.params import editing_params
from beltwatch.config.workspace import Workspace
from beltwatch.data.scan import scan
from beltwatch.data.splits import split_of
from beltwatch.data.store import add_frames
from beltwatch.data.survey import describe, summary
from beltwatch.flows.programs import GIT_AUTHOR, run
from beltwatch.inference.belt import read_belt

TEMPLATE = Path(__file__).parent / "template"
_DVC_SETTINGS = """\
[core]
    analytics = false
    check_update = false
    autostage = true
"""


def init(folder: Path, template: str) -> None:
    for name in ("params.yaml", "dvc.yaml"):
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists already. Use that workspace, or another DIR.")
    (folder / "cameras").mkdir(parents=True, exist_ok=True)
    is_new_repository = not (folder / ".git").exists()
    run(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        run(folder, "dvc", "init", "--quiet")
        (folder / ".dvc" / "config").write_text(_DVC_SETTINGS)
    (folder / "cameras" / ".gitignore").touch()
    ignore_outputs(folder)
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copyfile(TEMPLATE / name, folder / name)
    if template == "sorting":
        sections = TEMPLATE / "sorting.yaml"
        with editing_params(folder / "params.yaml") as params:
            params.update(parse_yaml(sections.read_bytes(), sections))
    if is_new_repository:  # so that even the first run has a commit to log
        run(
            folder,
            "git",
            "add",
            ".dvc",
            ".gitignore",
            "cameras/.gitignore",
            "dvc.yaml",
            "params.yaml",
        )
        run(
            folder,
            "git",
            *GIT_AUTHOR,
            "commit",
            "--quiet",
            "--no-verify",
            "-m",
            "Start a workspace",
        )
    print(f"Made a workspace. Next: cd {folder} && beltwatch add CAMERA PATH --belt belt.json")


def ignore_outputs(folder: Path) -> None:
    path = folder / ".gitignore"
    lines = path.read_bytes().splitlines() if path.exists() else []
    lines += [
        line for line in (TEMPLATE / "gitignore").read_bytes().splitlines() if line not in lines
    ]
    path.write_bytes(b"\n".join(lines) + b"\n")


def upgrade() -> None:
    home = Workspace.find().home
    graph, current = home / "dvc.yaml", (TEMPLATE / "dvc.yaml").read_bytes()
    ignore_outputs(home)
    if graph.read_bytes() == current:
        print("dvc.yaml is up to date.")
        return
    kept = graph.rename(home / f"dvc.yaml.before-{time.strftime('%Y%m%d-%H%M%S')}")
    graph.write_bytes(current)
    print(f"dvc.yaml is new. If you had edited it, copy your changes from {kept.name}.")


def add(
    camera: str, path: Path, belt: Path | None, empty: bool, renames: list[str], **reading: Any
) -> None:
    workspace = Workspace.find()
    params, polygon = workspace.params, read_belt(belt) if belt else None
    source = scan(path, **reading)
    for frame in source.frames if empty else ():
        frame.boxes = frame.boxes or []
    with FileLock(workspace.local / "add.lock"):
        memo, polygon = workspace.local / "added" / f"{camera}.json", polygon or source.belt
        stored = add_frames(workspace.cameras, camera, source, polygon, params.split, renames, memo)
        run(workspace.root, "dvc", "--wait-for-lock", "add", "--quiet", f"cameras/{camera}")
        can_train = any(split_of(record) == "train" for record in stored.records)
        becomes_first = can_train and not params.data.train_cameras
        if becomes_first:
            with editing_params(workspace.params_file) as content:
                content["data"]["train_cameras"] = CommentedSeq([camera])
                content["data"]["train_cameras"].fa.set_flow_style()
    print(describe(summary(source)))
    if becomes_first or camera in params.data.train_cameras:
        role = "trains the model (data.train_cameras in params.yaml)"
    elif any(record.frame.boxes is not None for record in stored.records):
        role = "is unseen: it judges the model. To train on it, list it in data.train_cameras"
    else:
        role = "has no labels, so it neither trains nor judges"
    print(f"Camera {camera} holds {len(stored.records)} frames, and {role}.")
    if stored.belt is None:
        print("It has no belt polygon, so its whole frame counts as belt. Give one with --belt.")
