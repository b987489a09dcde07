"""A bundle as one camera runs it."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key, unknown_name
from beltwatch.inference.bundle import read_manifest
from beltwatch.inference.detector import Detector
from beltwatch.monitoring.rules import OTHER_CLASSES
from beltwatch.site.settings import CameraSettings
from beltwatch.site.storage.faults import entries_of

_CLASSES_FOLDER, _CLASS_SUFFIX = "classes", ".class"


@dataclass(frozen=True)
class Model:
    folder: Path
    detector: Detector
    thresholds: dict[str, float]
    disarmed: str | None  # why its alarms reach no output

    @property
    def id(self) -> str:
        return self.detector.manifest.model_id

    @property
    def classes(self) -> list[str]:
        return self.detector.manifest.classes


def load_model(folder: Path, camera: CameraSettings, fixtures: bool = True) -> Model:
    detector = Detector(folder, threads=1, fixtures=fixtures, provider=camera.provider or "cpu")
    manifest = detector.manifest
    classes = {class_key(label): label for label in manifest.classes}
    own = {
        classes[class_key(label)]: score
        for label, score in camera.thresholds.items()
        if class_key(label) in classes
    }
    disarmed = None
    if manifest.verdict.status == "refused":
        disarmed = "The gate refused this model. Give the camera one that passed."
    elif manifest.verdict.status == "unproved" and not camera.accept_unproved:
        disarmed = "This model is unproved. To trust it here, set accept_unproved for the camera."
    return Model(folder, detector, manifest.thresholds | own, disarmed)


def check_class_names(model: Model, name: str, camera: CameraSettings, site_folder: Path) -> None:
    """A rule may be for any model that was brought to the site. Any other name is a slip."""
    for key in ("thresholds", "rules"):
        for label in getattr(camera, key):
            if (key, label) == ("rules", OTHER_CLASSES) or _is_among(label, model.classes):
                continue
            known = list(dict.fromkeys([*model.classes, *_classes_brought(site_folder)]))
            if not _is_among(label, known):
                raise UserError(f"camera {name}, {key}: class {unknown_name(label, known)}")


def remember_classes(site_folder: Path, classes: list[str]) -> None:
    """So that a rule for one outlives its model, and the site still starts after a rollback.

    Each is the name of an empty file, which can be neither cut nor zeroed.
    """
    folder = site_folder / _CLASSES_FOLDER
    folder.mkdir(exist_ok=True)
    for label in {*classes, *_classes_brought(site_folder)}:
        (folder / f"{quote(label, safe='')}{_CLASS_SUFFIX}").touch()


def _classes_brought(site_folder: Path) -> list[str]:
    files = entries_of(site_folder / _CLASSES_FOLDER, f"*{_CLASS_SUFFIX}")
    classes = [unquote(file.stem) for file in files]
    for release in entries_of(site_folder / "releases", "*/*"):  # 0.2.0 left no such files
        with contextlib.suppress(UserError, OSError):
            classes += read_manifest(release).classes
    return classes


def _is_among(label: str, classes: list[str]) -> bool:
    return class_key(label) in map(class_key, classes)
