"""A study is a small workspace in studies/NAME, run by the pipeline's own stages."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.common.yaml_file import parse_yaml, write_yaml
from beltwatch.config.params import check_params
from beltwatch.config.presets import merged
from beltwatch.config.studies import STUDIES
from beltwatch.config.workspace import Workspace
from beltwatch.data.splits import split_of
from beltwatch.data.store import camera_names, read_camera
from beltwatch.stages.graph.files import GRAPH, ignore_outputs

_TABULATE = {
    "cmd": "beltwatch stage tabulate",
    "deps": [".beltwatch/code/gate", "data/test.json", "work"],
    "params": ["candidates", "tracking"],
    "outs": [{f"reports/{n}": {"cache": False}} for n in ("report.md", "report.html", "plots")],
    "metrics": [{"reports/metrics.json": {"cache": False}}],
}


def prepare_study(
    workspace: Workspace, name: str, only: Sequence[str], changes: Sequence[str]
) -> Workspace:
    """Writes the study's params.yaml and dvc.yaml from the workspace's of today."""
    if name not in STUDIES:
        raise UserError(f"study: {unknown_name(name, STUDIES)}")
    home = Workspace(workspace.home)
    _ = home.params  # a mistake of the workspace's is named there, with its line
    content = _plain(home.params_file)
    rows = STUDIES[name].rows(content["candidates"])
    for row in only:
        if row not in rows:
            raise UserError(f"--only: {unknown_name(row, rows)}")
    layers = [_change(text) for text in changes]
    content["candidates"] = {r: merged(rows[r], *layers) for r in rows if r in (only or rows)}
    content["proof"] = {"leave_one_camera_out": False}
    if STUDIES[name].trains_on_every_camera:
        content["data"] = {"train_cameras": _cameras_that_can_train(home)}
    check_params(content, "--set")

    graph = _plain(GRAPH)
    stages = graph["stages"]
    del stages["gate"], stages["package"]
    stages["ingest"]["deps"][-1] = "../../cameras"
    folder = home.studies / name
    folder.mkdir(parents=True, exist_ok=True)
    write_yaml(folder / "params.yaml", content)
    write_yaml(folder / "dvc.yaml", graph | {"stages": stages | {"tabulate": _TABULATE}})
    ignore_outputs(folder)
    return Workspace(folder)


def _plain(path: Path) -> Any:
    """Without comments and anchors."""
    return json.loads(json.dumps(parse_yaml(path.read_bytes(), path), default=str))


def _change(text: str) -> dict[str, Any]:
    path, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--set {text}: give KEY=VALUE, such as epochs=10.")
    change = parse_yaml(value, Path(f"--set {path}"))
    for key in reversed(path.strip().split(".")):
        change = {key: change}
    return change


def _cameras_that_can_train(workspace: Workspace) -> list[str]:
    return [
        name
        for name in camera_names(workspace.cameras)
        if any(split_of(r) == "train" for r in read_camera(workspace.cameras / name).records)
    ]
