"""The first stage: check params.yaml, and tell DVC which installed code each stage depends on."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from beltwatch.config.workspace import Workspace

_PICTURES = ["augment", "data.frames", "vision.view", "vision.corners", "vision.geometry"]
_SOURCES = (".py", ".html", ".js", ".css")
_DETECTOR = ["common", "vision", "inference"]
_SCORING = [f"evaluation.{name}" for name in ("predictions", "matches", "bootstrap", "scores")]
_SCORING += ["evaluation.tide", "evaluation.diagnosis"]
_EXPORT = [
    "detectors.export",
    "detectors.cost",
    "detectors.heat",
    "detectors.quantise",
    "evaluation.thresholds",
]
_GATE = [f"stages.{name}" for name in ("gate", "publish", "tabulate")]
# Narrow, so that a change to a report or the service retrains nothing.
_CODE = {
    "ingest": ["data.ingest", "data.frames", "data.splits", "stages.prepare"],
    "augment": [*_PICTURES, "stages.prepare"],
    "train-cafod": [*_PICTURES, "detectors.cafod", "detectors.job"],
    "train-yolo": [*_PICTURES, "detectors.yolo.network", "detectors.yolo.train", "detectors.job"],
    "train-light-yolo": [*_PICTURES, "detectors.yolo", "detectors.job"],
    "export": [*_DETECTOR, *_SCORING[:2], *_EXPORT],
    "evaluate": [*_DETECTOR, *_SCORING, "monitoring", "evaluation.alarms"],
    "gate": ["evaluation", "reporting", "tracking", *_GATE],
    "package": [*_DETECTOR, "monitoring", "commission", "service", "site", "cli", "packaging"],
}


def _source_hash(names: list[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        package, _, module = name.partition(".")
        spec = find_spec(f"beltwatch.{package}")  # finds the folder without importing from it
        assert spec and spec.origin
        path = Path(spec.origin).parent.joinpath(*module.split("."))
        inside = sorted(file for file in path.rglob("*.*") if file.suffix in _SOURCES)
        for file in inside or [path.with_suffix(".py")]:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def code_hash(stage: str) -> str:
    from beltwatch.config.presets import PRESETS
    from beltwatch.config.schema import Cafod, LightYolo, Yolo

    # DVC sees only the settings that params.yaml spells out.
    defaults: dict[str, object] = {
        f"train-{stock.detector}": (stock, PRESETS[stock.detector])
        for stock in (Cafod(), Yolo(), LightYolo())
    }
    defaults["augment"] = list(defaults.values())
    return hashlib.sha256(f"{_source_hash(_CODE[stage])}{defaults.get(stage)}".encode()).hexdigest()


def _files_hash(folder: Path, pattern: str) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.glob(pattern)):
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:16]


def clips_hash(workspace: Workspace) -> str:
    return "" if workspace.study else _files_hash(workspace.clips, "*.dvc")


def cameras_hash(workspace: Workspace) -> str:
    return _files_hash(workspace.cameras, "*.dvc")


def check(workspace: Workspace) -> None:
    """Runs on every `dvc repro`, so it imports nothing heavy unless something has changed."""
    folder = workspace.local / "code"
    sources = {"config", "stages.check"}.union(*_CODE.values())
    imported, clips = _files_hash(workspace.imported, "*.json"), clips_hash(workspace)
    stamp = _source_hash(sorted(sources)).encode() + workspace.params_file.read_bytes()
    stamp += f"{imported}{clips}".encode()
    if (folder / "checked").exists() and (folder / "checked").read_bytes() == stamp:
        return
    # Inputs that a workspace need not have, so that dvc.yaml cannot name them.
    optional = {"export": repr(workspace.params.output), "gate": imported, "evaluate": clips}
    folder.mkdir(parents=True, exist_ok=True)
    for stage in _CODE:
        (folder / stage).write_text(code_hash(stage) + optional.get(stage, ""))
    (folder / "checked").write_bytes(stamp)
