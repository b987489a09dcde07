"""A bundle: a folder with model.onnx and the manifest that says how to run it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from beltwatch.common.errors import UserError
from beltwatch.common.files import read_versioned, write_json
from beltwatch.inference.cutouts import Cutout
from beltwatch.vision.view import View

FORMAT_VERSION = 1
MODEL_FILE, MANIFEST_FILE = "model.onnx", "manifest.json"
BELT_FILE, BACKGROUND_FILE = "belt.json", "background.png"  # only once commissioned


@dataclass(frozen=True)
class Verdict:
    status: Literal["passed", "unproved", "refused"]
    reasons: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    candidate: str
    classes: list[str]
    view: View
    thresholds: dict[str, float]
    checksums: dict[str, str]  # file name -> SHA-256
    licence: str
    trained_on: list[str]
    mlflow_run_id: str | None
    verdict: Verdict
    belt_filter: bool = True  # drop what is found beside the belt
    measure: bool = False  # give each object's centre and size
    cutouts: list[Cutout] = field(default_factory=list)  # for commissioning's trial
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if set(self.thresholds) != set(self.classes) or MODEL_FILE not in self.checksums:
            raise ValueError(f"each class needs a threshold, and {MODEL_FILE} a checksum")

    @property
    def model_id(self) -> str:
        return self.checksums[MODEL_FILE][:12]

    @property
    def identity(self) -> str:
        """Also tells apart two versions that differ only in their thresholds."""
        thresholds = hashlib.sha256(repr(sorted(self.thresholds.items())).encode())
        return f"{self.model_id}-{thresholds.hexdigest()[:4]}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST_FILE, manifest)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a bundle whose files are whole."""
    if not (folder / MANIFEST_FILE).is_file():
        raise UserError(
            f"{folder}: not a bundle (no {MANIFEST_FILE}). Give a folder such as models/champion; "
            "`dvc repro` makes that one once a candidate passes the gate."
        )
    manifest = read_versioned(Manifest, folder / MANIFEST_FILE, FORMAT_VERSION)
    for name, expected in manifest.checksums.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise UserError(f"{folder / name}: missing or damaged. Copy the bundle again.")
    return manifest
