"""A bundle as one camera runs it."""

from dataclasses import dataclass
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key, unknown_name
from beltwatch.inference.detector import Detector
from beltwatch.monitoring.rules import OTHER_CLASSES
from beltwatch.site.settings import CameraSettings


@dataclass(frozen=True)
class Model:
    folder: Path
    detector: Detector
    thresholds: dict[str, float]
    disarmed: str | None  # why its alarms reach no output

    @property
    def id(self) -> str:
        return self.detector.manifest.model_id


def load_model(folder: Path, name: str, camera: CameraSettings, fixtures: bool = True) -> Model:
    detector = Detector(folder, threads=1, fixtures=fixtures, provider=camera.provider or "cpu")
    manifest = detector.manifest
    classes = {class_key(label): label for label in manifest.classes}
    for key in ("thresholds", "rules"):
        for label in getattr(camera, key):
            if class_key(label) not in classes and (key, label) != ("rules", OTHER_CLASSES):
                raise UserError(
                    f"camera {name}, {key}: class {unknown_name(label, manifest.classes)}"
                )
    own = {classes[class_key(label)]: score for label, score in camera.thresholds.items()}
    disarmed = None
    if manifest.verdict.status == "refused":
        disarmed = "The gate refused this model. Give the camera one that passed."
    elif manifest.verdict.status == "unproved" and not camera.accept_unproved:
        disarmed = "This model is unproved. To trust it here, set accept_unproved for the camera."
    return Model(folder, detector, manifest.thresholds | own, disarmed)
