"""`beltwatch init`."""

import shutil
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.common.yaml_file import parse_yaml
from beltwatch.config.params import editing_params
from beltwatch.processes.programs import GIT_AUTHOR, run
from beltwatch.stages.graph.files import GRAPH, ignore_outputs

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
    shutil.copyfile(TEMPLATE / "params.yaml", folder / "params.yaml")
    shutil.copyfile(GRAPH, folder / "dvc.yaml")
    if template == "sorting":
        sections = TEMPLATE / "sorting.yaml"
        with editing_params(folder / "params.yaml") as params:
            params.update(parse_yaml(sections.read_bytes(), sections))
    if is_new_repository:  # so that even the first run has a commit to log
        files = [".dvc", ".gitignore", "cameras/.gitignore", "dvc.yaml", "params.yaml"]
        run(folder, "git", "add", *files)
        commit = ["commit", "--quiet", "--no-verify", "-m", "Start a workspace"]
        run(folder, "git", *GIT_AUTHOR, *commit)
    print(f"Made a workspace. Next: cd {folder} && beltwatch add CAMERA PATH --belt belt.json")
