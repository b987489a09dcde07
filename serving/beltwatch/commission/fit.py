"""Commissioning from start to end: a model and a camera's footage become that camera's bundle."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from beltwatch.commission.checks import Quality, measure_quality, refusals
from beltwatch.commission.footage import Footage, read_footage
from beltwatch.commission.motion import measure_motion, propose_belt
from beltwatch.commission.picks import write_picks
from beltwatch.commission.travel import Travel, measure_travel
from beltwatch.common.errors import UserError
from beltwatch.common.files import read_versioned, write_json
from beltwatch.common.writing import replacing_folder
from beltwatch.inference import bundle
from beltwatch.inference.belt import Belt, polygon_in, read_belt, write_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import write_image
from beltwatch.vision.draw import draw_boxes

FORMAT_VERSION = 1
REPORT_FILE, BELT_PICTURE = "commission.json", "belt-check.jpg"
_BELT_FRAME, _FRAMES, _TO_LABEL, _REFUSED = "belt.jpg", "frames", "to-label", "refused"


@dataclass(frozen=True)
class Report:
    accepted: bool
    reasons: list[str]
    model_id: str
    belt_proposed: bool
    quality: Quality
    travel: Travel | None
    format_version: int = FORMAT_VERSION

    @property
    def text(self) -> str:
        lines = ["The camera is accepted." if self.accepted else "The camera is REFUSED."]
        lines += [f"- {reason}" for reason in self.reasons]
        if travel := self.travel:
            speed = f" at {travel.pixels_per_second:g} px/s" if travel.pixels_per_second else ""
            lines.append(
                f"The load travels {travel.heading}{speed}; "
                f"an object is in about {travel.frames_per_object:g} frames."
            )
        elif self.accepted:
            lines.append("Speed and frames per object are unmeasured: that takes a video.")
        return "\n".join(lines)


def commission(
    model: Path, frames: Path, belt: Belt | None, out: Path, picks: bool = True
) -> tuple[Report, Path]:
    """Returns the report and where it lies. A refusal leaves what `out` held as it was."""
    manifest = bundle.read_manifest(model)
    if out.exists() and {p.name for p in out.iterdir()} - {_REFUSED} and not _is_fitted(out):
        raise UserError(f"{out} holds other files. Give a new folder as --out.")
    travel = None
    if _is_fitted(frames):  # the next champion, on the frames kept for it
        travel = read_versioned(Report, frames / REPORT_FILE, FORMAT_VERSION).travel
        belt, frames = belt or read_belt(frames / bundle.BELT_FILE), frames / _FRAMES
    footage = read_footage(frames)
    motion = measure_motion(footage)
    polygon = None if belt else propose_belt(motion, footage.size)
    if polygon is None:
        polygon = polygon_in(belt, footage.size)
    if footage.pairs:
        travel = measure_travel(footage, polygon, motion.background)
    quality = measure_quality(footage, motion, polygon)
    reasons = refusals(quality, bool(footage.pairs), travel)
    report = Report(not reasons, reasons, manifest.model_id, belt is None, quality, travel)

    if reasons:
        with replacing_folder(out / _REFUSED) as new:
            _write_findings(new, report, footage, polygon)
        return report, out / _REFUSED
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        new = Path(scratch, "new")
        _write_findings(new, report, footage, polygon)
        shutil.copyfile(model / bundle.MODEL_FILE, new / bundle.MODEL_FILE)
        write_image(new / bundle.BACKGROUND_FILE, motion.background)
        sums = {n: bundle.checksum(new / n) for n in (bundle.MODEL_FILE, bundle.BACKGROUND_FILE)}
        bundle.write_manifest(new, replace(manifest, checksums=sums))
        (new / _FRAMES).mkdir()
        for still in footage.stills:
            (new / _FRAMES / still.name).write_bytes(still.data)
        if picks and not (out / _TO_LABEL).exists():  # someone may have been labelling in it
            write_picks(new / _TO_LABEL, footage, Detector(new, threads=1))
        _move_into(new, out, Path(scratch))
    return report, out


def _is_fitted(folder: Path) -> bool:
    return (folder / REPORT_FILE).is_file()


def _move_into(new: Path, out: Path, bin: Path) -> None:
    """Replace only what commissioning writes; anything else in `out` stays."""
    out.mkdir(exist_ok=True)
    for name in [_REFUSED, *(entry.name for entry in new.iterdir())]:
        if (out / name).is_dir():
            (out / name).rename(bin / name)
        if (new / name).exists():
            (new / name).replace(out / name)


def _write_findings(folder: Path, report: Report, footage: Footage, polygon: np.ndarray) -> None:
    frame = footage.stills[len(footage.stills) // 2].decode()
    write_image(folder / _BELT_FRAME, frame)
    write_belt(folder / bundle.BELT_FILE, polygon, _BELT_FRAME, footage.size)
    brighter = cv2.convertScaleAbs(
        frame, alpha=np.clip(90 / max(report.quality.brightness, 1), 1, 4)
    )
    picture = draw_boxes(brighter, polygon)
    if report.travel:
        centre = polygon.mean(axis=0)
        tip = centre + np.multiply(report.travel.direction, min(footage.size) / 5)
        start, end = np.array([centre, tip], int).tolist()
        cv2.arrowedLine(picture, start, end, (0, 240, 240), 3, cv2.LINE_AA)
    write_image(folder / BELT_PICTURE, picture)
    write_json(folder / REPORT_FILE, report)
