"""Fits a new model to a camera, and checks it on what that camera has seen."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from beltwatch.commission.fit import commission
from beltwatch.commission.survey import FEWEST_FRAMES
from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.inference.images import find_images, image_size, read_image
from beltwatch.site.camera import Camera
from beltwatch.site.events import AlarmEvent
from beltwatch.site.models import Model
from beltwatch.site.station import Station
from beltwatch.vision.geometry import UNIT_SQUARE, box_ious

_MOST_ALARMS = 50
_RECALL_OF_UNMARKED = 0.5  # some of those may have been false
_SAME_OBJECT = 0.3  # IoU


def commission_again(camera: Camera, bundle: Path, release: str) -> Model:
    """From the frames that the site has kept, or else from those it was first commissioned on."""
    setup = camera.setup
    stills = list(camera.snapshot.kept)
    first = setup.configured_bundle / "frames"
    if len(stills) < FEWEST_FRAMES and first.is_dir() and not setup.overrides.drawn_belt:
        stills = find_images(first)
    if len(stills) < FEWEST_FRAMES:
        raise UserError(
            f"it has kept {len(stills)} frames of its running belt, and {FEWEST_FRAMES} are "
            "needed. Let it run, or leave it out with --only."
        )
    out = setup.release_folder(release)
    size = image_size(stills[-1].read_bytes(), "a frame")
    with tempfile.TemporaryDirectory(dir=bundle) as frames:
        for still in filter(Path.exists, stills):
            shutil.copy(still, frames)
        belt = setup.belt or Belt.of(UNIT_SQUARE * size, size)
        report, _ = commission(bundle, Path(frames), belt, out, picks=False, has_run=True)
    if not report.accepted:
        raise UserError(" ".join(report.reasons))
    shutil.rmtree(out / "frames")
    setup.trust_fixtures_of(release)  # an earlier release may have had this name
    model = setup.model_of(release)
    if model.disarmed:
        raise UserError(model.disarmed)
    return model


def check_on_past_alarms(station: Station, camera: Camera, model: Model) -> str:
    """A blind model looks like a quiet belt, so it must find again what was found before."""
    journal = station.storage.journal
    pictures = station.storage.pictures

    def with_frames(mark: str) -> list[AlarmEvent]:
        alarms = journal.events(AlarmEvent, _MOST_ALARMS, camera=camera.name, mark=mark)
        return [alarm for alarm in alarms if pictures.frame(alarm.id).exists()]

    def is_found(alarm: AlarmEvent) -> bool:
        frame = read_image(pictures.frame(alarm.id))
        [found] = model.detector.detect([frame], [camera.setup.belt], model.thresholds)
        return bool((box_ious(found.xyxy, np.array([alarm.xyxy])) > _SAME_OBJECT).any())

    alarms, kind, least = with_frames("true"), "confirmed", station.site.rollout.min_recall
    if not alarms:
        alarms, kind, least = with_frames("none"), "unmarked", _RECALL_OF_UNMARKED
    if not alarms:
        return "it has no past alarm to check the model on"
    found = sum(map(is_found, alarms))
    result = f"the new model finds {found} of its {len(alarms)} {kind} alarms"
    if found < least * len(alarms):
        raise UserError(f"{result}, and {least:.0%} are needed.")
    return result
