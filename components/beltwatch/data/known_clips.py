"""Video whose every object is known: NAME.mp4 beside NAME.json, under clips/CAMERA."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, model_validator

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.files import load_json, validate
from beltwatch.common.folders import files_under
from beltwatch.data.video import one_of_each_name
from beltwatch.vision.video import VIDEO_SUFFIXES, VideoFile

_FORM = 'Write {"objects": [{"label": "wood", "start": 3.2, "end": 4.0}]}; a clean belt has [].'


class Passage(BaseModel):
    """One object, and the seconds between which it is in view."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    label: str
    start: NonNegativeFloat
    end: NonNegativeFloat
    boxes: dict[int, tuple[float, float, float, float]] = {}  # by frame, counted from 0

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("it ends before it starts")
        return self


class Passages(BaseModel):
    format_version: Literal[1] = 1
    objects: list[Passage]


@dataclass(frozen=True)
class Clip:
    video: Path
    objects: list[Passage]


def find_clips(path: Path) -> list[Clip]:
    """A video without its list is an error: it is never taken for a clean belt."""
    files = files_under(path) if path.is_dir() else [path]
    clips, problems = [], []
    videos = [str(file) for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    for video in map(Path, one_of_each_name(videos)):
        known = video.with_suffix(".json")
        try:
            VideoFile(video)  # refuses one that cannot be read
            if not known.exists():
                raise UserError(f"{video}: there is no {known.name} beside it. {_FORM}")
            clips.append(Clip(video, validate(Passages, load_json(known), known, _FORM).objects))
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError(list_of(f"{path} cannot be read as it stands", problems))
    if not clips:
        raise UserError(f"{path}: holds no video ({', '.join(VIDEO_SUFFIXES)}).")
    return clips
