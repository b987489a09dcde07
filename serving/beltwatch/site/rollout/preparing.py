"""Fits a new model to a camera."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from beltwatch.commission.fit import commission
from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key
from beltwatch.inference.belt import Belt
from beltwatch.monitoring.rules import action_for
from beltwatch.site.camera import Camera
from beltwatch.site.models import Model
from beltwatch.site.rollout.frames import gather_frames
from beltwatch.vision.geometry import UNIT_SQUARE, Size


@dataclass(frozen=True)
class Fitted:
    model: Model
    belt: Belt  # with its direction, where that is known
    frames: Path  # that it was commissioned on


def commission_again(camera: Camera, bundle: Path, release: str) -> Fitted:
    setup = camera.setup
    frames, out = bundle / "frames" / camera.name, setup.release_folder(release)
    belt = _belt_of(camera, gather_frames(camera, frames))
    survey, _ = commission(bundle, frames, belt, out, for_rollout=True)
    if not survey.accepted:
        raise UserError(" ".join(survey.reasons))
    shutil.rmtree(out / "frames")
    setup.trust_fixtures_of(release)  # an earlier release may have had this name
    model = setup.model_of(release)
    if model.disarmed:
        raise UserError(model.disarmed)
    return Fitted(model, belt, frames)


def compare_classes(camera: Camera, old: Model, new: Model) -> list[str]:
    """Says which classes come and go. One that the camera's rules act on by name must not go."""
    rules = camera.setup.settings.rules
    ruled = {class_key(name) for name in rules}
    notes = []
    for label in _only_in(old, new):
        if class_key(label) in ruled and action_for(rules, label, None) != "log":
            raise UserError(
                f"the new model has no class {label}, which has a rule. If it may go, take that "
                "rule out of the site file."
            )
        notes.append(f"the new model has no class {label}")
    for label in _only_in(new, old):
        if class_key(label) not in ruled:
            action = action_for(rules, label, None)
            notes.append(f"the new class {label} has no rule yet, so its action is {action}")
    return notes


def _only_in(model: Model, other: Model) -> list[str]:
    others = {class_key(label) for label in other.classes}
    return [label for label in model.classes if class_key(label) not in others]


def _belt_of(camera: Camera, size: Size) -> Belt:
    """As the camera watches it: single frames cannot show which way it travels."""
    snapshot = camera.snapshot
    watched = snapshot.last_frame.belt if snapshot.last_frame else None
    belt = watched or snapshot.belt or Belt.of(UNIT_SQUARE * size, size)
    return replace(belt, size=belt.size or size, direction=snapshot.direction or belt.direction)
