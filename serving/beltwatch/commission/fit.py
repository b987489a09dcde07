"""Commissioning from start to end: a model and a camera's footage become that camera's bundle."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from beltwatch.commission.footage import Footage, read_footage
from beltwatch.commission.picks import write_picks
from beltwatch.commission.survey import FORMAT_VERSION, Survey, Trial, survey_camera
from beltwatch.commission.trial import failed_lanes, ride_objects
from beltwatch.common.errors import UserError
from beltwatch.common.files import read_versioned, write_json
from beltwatch.common.writing import replacing_folder
from beltwatch.inference import bundle
from beltwatch.inference.belt import Belt, read_belt, write_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import write_image
from beltwatch.monitoring.alarms import Alarmer
from beltwatch.monitoring.observer import Observation
from beltwatch.vision.draw import draw_boxes

SURVEY_FILE, BELT_PICTURE = "commission.json", "belt-check.jpg"
_BELT_FRAME, _FRAMES, _TO_LABEL, _REFUSED = "belt.jpg", "frames", "to-label", "refused"


def commission(
    model: Path | None,
    frames: Path,
    belt: Belt | None,
    out: Path,
    for_rollout: bool = False,
) -> tuple[Survey, Path]:
    """Returns the survey and where it lies. A refusal leaves what `out` held as it was.

    Without a model it only finds the belt and checks the camera. A rollout's frames are known to
    show a running belt, it needs no frames to label, and it holds a trial of its own.
    """
    manifest = bundle.read_manifest(model) if model else None
    _check_out(out, has_model=bool(model))
    earlier = None
    if _is_fitted(frames):  # the next champion, on the frames kept for it
        earlier = read_versioned(Survey, frames / SURVEY_FILE, FORMAT_VERSION)
        belt, frames = belt or read_belt(frames / bundle.BELT_FILE), frames / _FRAMES
    footage = read_footage(frames)
    survey, belt, looks = survey_camera(footage, belt, for_rollout or bool(earlier))
    survey = replace(
        survey,
        model_id=manifest.model_id if manifest else None,
        travel=earlier.travel if earlier else survey.travel,
    )

    with tempfile.TemporaryDirectory() as scratch:
        fitted = Path(scratch)
        if model and survey.accepted:
            _write_bundle(fitted, model, footage)
            if not for_rollout:
                survey = _after_trial(survey, looks, Detector(fitted, threads=1))
        if not survey.accepted:
            with replacing_folder(out / _REFUSED) as new:
                _write_findings(new, survey, footage, belt)
            return survey, out / _REFUSED
        with replacing_folder(out, keep_others=True) as new:
            for file in fitted.iterdir():
                shutil.copyfile(file, new / file.name)
            _write_findings(new, survey, footage, belt)
            (new / _FRAMES).mkdir()
            for still in footage.stills:
                (new / _FRAMES / still.name).write_bytes(still.data)
            # Someone may have been labelling in it.
            if model and not for_rollout and not (out / _TO_LABEL).exists():
                write_picks(new / _TO_LABEL, footage, Detector(new, threads=1))
    shutil.rmtree(out / _REFUSED, ignore_errors=True)
    return survey, out


def _is_fitted(folder: Path) -> bool:
    return (folder / SURVEY_FILE).is_file()


def _check_out(out: Path, has_model: bool) -> None:
    if out.exists() and {p.name for p in out.iterdir()} - {_REFUSED} and not _is_fitted(out):
        raise UserError(f"{out} holds other files. Give a new folder as --out.")
    if not has_model and (out / bundle.MANIFEST_FILE).exists():
        raise UserError(f"{out} holds a bundle. Give its MODEL too, or a new folder as --out.")


def _write_bundle(folder: Path, model: Path, footage: Footage) -> None:
    shutil.copyfile(model / bundle.MODEL_FILE, folder / bundle.MODEL_FILE)
    write_image(folder / bundle.BACKGROUND_FILE, footage.mean_frame)
    sums = {n: bundle.checksum(folder / n) for n in (bundle.MODEL_FILE, bundle.BACKGROUND_FILE)}
    bundle.write_manifest(folder, replace(bundle.read_manifest(model), checksums=sums))


def _after_trial(survey: Survey, looks: list[Observation], detector: Detector) -> Survey:
    cutouts = detector.manifest.cutouts
    rides = ride_objects(looks, lambda: Alarmer(detector), cutouts)
    trial = Trial(len(rides), sum(bool(ride.alarms) for ride in rides), bool(cutouts))
    survey = replace(survey, trial=trial)
    if lanes := failed_lanes(rides):
        return survey.refused(
            f"Objects would be missed: most of those ridden along {' and '.join(lanes)} raised no "
            "alarm. Check the polygon, the light and the focus, or label frames of this camera."
        )
    return survey


def _write_findings(folder: Path, survey: Survey, footage: Footage, belt: Belt) -> None:
    frame, polygon = footage.stills[len(footage.stills) // 2].decode(), belt.polygon(footage.size)
    write_image(folder / _BELT_FRAME, frame)
    write_belt(folder / bundle.BELT_FILE, polygon, _BELT_FRAME, footage.size, belt.direction)
    gain = np.clip(90 / max(survey.quality.brightness, 1), 1, 4)
    picture = draw_boxes(cv2.convertScaleAbs(frame, alpha=gain), polygon)
    if survey.travel:
        centre = polygon.mean(axis=0)
        tip = centre + np.multiply(survey.travel.direction, min(footage.size) / 5)
        start, end = np.array([centre, tip], int).tolist()
        cv2.arrowedLine(picture, start, end, (0, 240, 240), 3, cv2.LINE_AA)
    write_image(folder / BELT_PICTURE, picture)
    write_json(folder / SURVEY_FILE, survey)
