"""What commissioning finds out about a camera, and its verdict."""

from dataclasses import dataclass, field, replace

import numpy as np

from beltwatch.commission.checks import Judgement, judge_stills, judge_video
from beltwatch.commission.finder import propose_belt
from beltwatch.commission.footage import Footage, Still
from beltwatch.commission.scene_maps import FEWEST_FRAMES, SceneMaps
from beltwatch.common.parallel import in_parallel
from beltwatch.common.sampling import spread
from beltwatch.inference.belt import Belt, check_outline
from beltwatch.monitoring import picture
from beltwatch.monitoring.belt_view import small_size
from beltwatch.monitoring.health import Condition, Fault
from beltwatch.monitoring.observer import Observation
from beltwatch.vision.geometry import UNIT_SQUARE

FORMAT_VERSION = 1
_COMPASS = ["right", "down-right", "down", "down-left", "left", "up-left", "up", "up-right"]
_TITLES = {
    Fault.DARK.value: "Too dark",
    Fault.BLURRED.value: "Out of focus",
    Fault.FROZEN.value: "No moving belt",
    Fault.BESIDE.value: "No moving belt",
    Fault.LOST.value: "Too few frames per object",
    Fault.GAP.value: "Too few frames per object",
}
_NOT_MOVING = (
    "No moving belt: nothing is seen to travel. Record while the belt runs, and check that any "
    "polygon is this camera's."
)
_UNSURE = (
    "Unsure where the belt is. Draw one polygon around it in LabelMe, from edge to edge, and give "
    "that as --belt. A video shows more than single frames do."
)


@dataclass(frozen=True)
class Quality:
    frames: int
    brightness: float  # of the belt, 0..255
    sharpness: float  # its fine detail over its coarse detail
    belt_pixels: float  # its mean width or length in the frame, whichever is less


@dataclass(frozen=True)
class Speed:
    """At the middle of the belt, in the frame as the camera gives it."""

    heading: str
    direction: tuple[float, float]
    pixels_per_second: float | None
    frames_per_object: float


@dataclass(frozen=True)
class Trial:
    ridden: int
    alarmed: int
    with_cutouts: bool  # or else with perfect detections


@dataclass(frozen=True)
class Survey:
    """commission.json."""

    accepted: bool
    reasons: list[str]
    model_id: str | None
    belt_proposed: bool
    quality: Quality
    travel: Speed | None
    trial: Trial | None = None
    notes: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    def refused(self, reason: str) -> "Survey":
        return replace(self, accepted=False, reasons=[*self.reasons, reason])

    @property
    def text(self) -> str:
        lines = ["The camera is accepted." if self.accepted else "The camera is REFUSED."]
        lines += [f"- {reason}" for reason in self.reasons]
        if travel := self.travel:
            speed = f" at {travel.pixels_per_second:g} px/s" if travel.pixels_per_second else ""
            lines.append(
                f"The belt travels {travel.heading}{speed}; "
                f"an object is in about {travel.frames_per_object:g} frames."
            )
        elif self.accepted:
            lines.append("Speed and frames per object are unmeasured: that takes a video.")
        if trial := self.trial:
            how = (
                ""
                if trial.with_cutouts
                else " The bundle has no cut-outs, so detections were taken to be perfect."
            )
            lines.append(
                f"Of {trial.ridden} objects ridden along the middle and both edges, "
                f"{trial.alarmed} alarmed.{how}"
            )
        return "\n".join([*lines, *self.notes])


def survey_camera(
    footage: Footage, given: Belt | None, has_run: bool = False
) -> tuple[Survey, Belt, list[Observation]]:
    """Needs no model. `has_run` says that this belt is known to have run in these frames."""
    size = footage.size
    if given:
        check_outline(given.polygon(size), size)
    maps = SceneMaps.of(in_parallel(Still.decode, spread(footage.stills, 100)), small_size(size))
    found = given or propose_belt(footage, maps)
    polygon = found.polygon(size) if found else UNIT_SQUARE * size
    belt = Belt.of(polygon, size, found.direction if found else None)
    judged = judge_video(footage, belt) if footage.video else judge_stills(footage, belt)

    speed = _speed(footage, judged)
    if speed:
        belt = replace(belt, direction=speed.direction)
    if footage.video:
        is_moving = speed is not None
    else:
        is_moving = has_run or maps.shows_motion(polygon * np.divide(small_size(size), size))
    reason = _refusal(len(footage.stills), judged.fault, is_moving, found is not None)
    note = footage.video.note if footage.video else ""
    survey = Survey(
        accepted=reason is None,
        reasons=[reason] if reason else [],
        model_id=None,
        belt_proposed=given is None,
        quality=_quality(footage, judged.looks),
        travel=speed,
        notes=[note] if note else [],
    )
    return survey, belt, judged.looks


def _refusal(frames: int, fault: Condition | None, is_moving: bool, has_belt: bool) -> str | None:
    """The first fault makes the later measurements meaningless."""
    if frames < FEWEST_FRAMES:
        return (
            f"Too few frames: {frames}, and {FEWEST_FRAMES} are needed. "
            "Record a minute of the running belt."
        )
    if fault:
        title = "Belt too small or misplaced" if fault.state == "misplaced" else fault.state
        return f"{_TITLES.get(fault, title.capitalize())}: {fault.reason}"
    if not is_moving:
        return _NOT_MOVING if has_belt else f"{_NOT_MOVING} If it did run: {_UNSURE}"
    return None if has_belt else _UNSURE


def _speed(footage: Footage, judged: Judgement) -> Speed | None:
    if judged.velocity is None or footage.video is None:
        return None
    step = judged.looks[-1].view.in_frame(judged.velocity)
    pixels = float(np.linalg.norm(step))
    x, y = (step / pixels).round(3).tolist()
    return Speed(
        heading=_COMPASS[round(np.arctan2(y, x) / (np.pi / 4)) % 8],
        direction=(x, y),
        pixels_per_second=round(pixels, 1),
        frames_per_object=round(footage.video.rate / float(np.abs(judged.velocity).max()), 1),
    )


def _quality(footage: Footage, looks: list[Observation]) -> Quality:
    view, frames = looks[-1].view, [look.frame for look in spread(looks, 5)]
    levels = [picture.brightness(view.cut(frame)[view.mask]) for frame in frames]
    return Quality(
        frames=len(footage.stills),
        brightness=round(float(np.median(levels)), 1),
        sharpness=round(float(np.median([picture.sharpness(frame, view) for frame in frames])), 3),
        belt_pixels=round(view.least_side),
    )
