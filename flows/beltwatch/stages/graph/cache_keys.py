"""What a stage's result rests on, beyond the files that dvc.yaml can name."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from beltwatch.config.workspace import Workspace
from beltwatch.packaging.site_code import SITE_PACKAGES
from beltwatch.stages.graph.sources import imported_by, installed_files

if TYPE_CHECKING:
    from beltwatch.config.schema import Candidate


class Code(NamedTuple):
    """Paths are within the package."""

    stages: tuple[str, ...]  # these modules count, with all that they import
    without: tuple[str, ...] = ()  # imported, but unable to change the result
    also: tuple[str, ...] = ()  # used without being imported


# Settings count by their values, so that a new gate rule retrains nothing. The rest only records.
_BOOKKEEPING = ("config/", "stages/graph/", "tracking/")
_SITE_CODE = tuple(f"{package}/" for package in SITE_PACKAGES)
# By their names in dvc.yaml.
CODE = {
    "ingest": Code(("ingest",), _BOOKKEEPING),
    "augment": Code(("augment",), _BOOKKEEPING),
    "train-cafod": Code(("train",), (*_BOOKKEEPING, "detectors/yolo/")),
    "train-yolo": Code(("train",), (*_BOOKKEEPING, "detectors/cafod/")),
    "train-light-yolo": Code(("train",), (*_BOOKKEEPING, "detectors/cafod/")),
    "export": Code(("export",), _BOOKKEEPING),
    "evaluate": Code(("evaluate", "leave_out"), _BOOKKEEPING),
    "gate": Code(("gate", "tabulate"), also=("reporting/",)),
    "package": Code(("package",), also=_SITE_CODE),
}
# Ultralytics downloads these into the workspace as it trains, and they never change.
_PUBLISHED_WEIGHTS = re.compile(r"(yolov?\d+[a-z]\w?|rtdetr-[lx])(-\w+)?\.pt")


def source_files(key: str) -> set[str]:
    code = CODE[key]
    imported = imported_by((f"stages/{stage}.py" for stage in code.stages), code.without)
    return imported | {name for name in installed_files() if name.startswith(code.also)}


def sources_hash(names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(names):
        digest.update(installed_files()[name].read_bytes())
    return digest.hexdigest()


def code_hash(key: str) -> str:
    text = f"{sources_hash(source_files(key))}{_defaults(key)}"
    return hashlib.sha256(text.encode()).hexdigest()


def _defaults(key: str) -> object:
    """DVC sees only the settings that params.yaml spells out."""
    from beltwatch.config import schema
    from beltwatch.config.params import stock_candidates

    stock = stock_candidates()
    defaults: dict[str, object] = {f"train-{name}": presets for name, presets in stock.items()}
    defaults["augment"] = stock
    defaults["export"] = schema.Thresholds()
    defaults["evaluate"] = schema.Proof()
    return defaults.get(key)


def start_weights_hash(workspace: Workspace, candidate: "Candidate") -> str:
    """Of the user's own weights or model file, if the candidate names one."""
    name = candidate.starts_from or ""
    file = workspace.root / name
    if _PUBLISHED_WEIGHTS.fullmatch(name) or not file.is_file():
        return "none"
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def files_hash(folder: Path, pattern: str) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.glob(pattern)):
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:16]


def clips_hash(workspace: Workspace) -> str:
    return "" if workspace.study else files_hash(workspace.clips, "*.dvc")


def cameras_hash(workspace: Workspace) -> str:
    return files_hash(workspace.cameras, "*.dvc")
