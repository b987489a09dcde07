"""The report: one HTML file that loads nothing and runs no script."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.diagnosis import Mistake
from beltwatch.evaluation.outcome import Outcome
from beltwatch.evaluation.tide import ERRORS
from beltwatch.inference.images import data_url
from beltwatch.reporting.entry import Entries
from beltwatch.reporting.formatting import Table
from beltwatch.reporting.tables import ERROR_NAMES
from beltwatch.vision.geometry import scaling, translation, warp_boxes, warp_image

_CROP = 240
_MISTAKE_COLOUR, _LABEL_COLOUR = (60, 60, 255), (120, 230, 120)


@dataclass(frozen=True)
class Report:
    title: str
    outcome: Outcome | None  # a study has no verdict
    tables: list[Table]
    entries: Entries
    notes: list[str]


def render_page(report: Report, frames: FrameSet, root: Path) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        vars(report),
        frames=frames,
        error_names=dict(zip(ERRORS, ERROR_NAMES, strict=True)),
        picture=lambda mistake: data_url(_crop(mistake, frames, root)),
    )


def _crop(mistake: Mistake, frames: FrameSet, root: Path) -> np.ndarray:
    frame, box = frames.frames[mistake.frame], np.array(mistake.xyxy)
    side = min(max(1.6 * (box[2:] - box[:2]).max(), 0.2 * max(frame.size)), max(frame.size))
    corner = ((box[:2] + box[2:] - side) / 2).clip(0, np.subtract(frame.size, side).clip(0))
    matrix = scaling(_CROP / side, _CROP / side) @ translation(*-corner)
    crop = warp_image(frame.read(root), matrix, (_CROP, _CROP), fill=0)
    for boxes, colour, width in ((frame.xyxy, _LABEL_COLOUR, 1), (box[None], _MISTAKE_COLOUR, 2)):
        for start, end in warp_boxes(boxes, matrix).round().astype(int).reshape(-1, 2, 2).tolist():
            cv2.rectangle(crop, start, end, colour, width)
    return crop
