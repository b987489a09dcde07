"""Replays known clips through a site's own code, and counts what a control room would see."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.common.parallel import in_parallel
from beltwatch.data.known_clips import Clip, Passage, find_clips
from beltwatch.inference.belt import Belt, read_belt
from beltwatch.inference.bundle import BELT_FILE
from beltwatch.inference.detector import Detector
from beltwatch.monitoring.alarms import Alarmer
from beltwatch.monitoring.monitor import Monitor
from beltwatch.monitoring.replay import replay
from beltwatch.vision.geometry import box_ious
from beltwatch.vision.video import VideoFile

_SLACK_SECONDS = 0.25  # people round the times that they write down
_SAME_OBJECT = 0.1  # IoU
Raised = tuple[float, int, list[float]]  # seconds, frame, xyxy


@dataclass(frozen=True)
class AlarmCounts:
    objects: int = 0
    missed: int = 0
    repeated: int = 0  # objects with more than one alarm
    false: int = 0
    seconds: float = 0

    def __add__(self, other: "AlarmCounts") -> "AlarmCounts":
        return AlarmCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def missed_share(self) -> float | None:
        return self.missed / self.objects if self.objects else None

    @property
    def false_per_hour(self) -> float:
        return 3600 * self.false / self.seconds


def count_alarms(objects: list[Passage], raised: list[Raised], seconds: float) -> AlarmCounts:
    """An alarm of any class counts: the belt stops either way."""
    counts, false = np.zeros(len(objects), int), 0
    for when, frame, xyxy in raised:
        fits = {
            index: overlap
            for index, passage in enumerate(objects)
            if passage.start - _SLACK_SECONDS <= when <= passage.end + _SLACK_SECONDS
            and (overlap := _overlap(passage, frame, xyxy)) > _SAME_OBJECT
        }
        if fits:  # without boxes to tell them apart: one that has no alarm yet, and leaves first
            counts[min(fits, key=lambda i: (-fits[i], counts[i], objects[i].end))] += 1
        false += not fits
    return AlarmCounts(
        len(objects), int((counts == 0).sum()), int((counts > 1).sum()), false, seconds
    )


def _overlap(passage: Passage, frame: int, xyxy: list[float]) -> float:
    if not passage.boxes:
        return 1
    return box_ious(np.array([passage.boxes.get(frame, [0] * 4)]), np.array([xyxy])).item()


def score_clip(detector: Detector, clip: Clip, belt: Belt | None) -> AlarmCounts:
    video, length = VideoFile(clip.video), 0.0
    raised: list[Raised] = []
    monitor = Monitor(belt or detector.belt, Alarmer(detector), background=detector.background)
    for outcome in replay(video, monitor):
        raised += [(a.frame.seconds, a.frame.number, a.box["xyxy"]) for a in outcome.alarms]
        length = outcome.observation.frame.seconds + 1 / video.rate
    for passage in clip.objects:
        if passage.start > length:
            raise UserError(
                f"{clip.video} lasts {length:.1f} s, but its {passage.label} starts at "
                f"{passage.start:g}. Give times in seconds."
            )
    return count_alarms(clip.objects, raised, length)


def score_clips(detector: Detector, folder: Path) -> dict[str, AlarmCounts]:
    """By camera, for a workspace's clips/."""

    def of_camera(camera: Path) -> AlarmCounts:
        if not camera.is_dir():
            raise UserError(f"{camera}: its clips are not here. Run `dvc checkout` or `dvc pull`.")
        belt = read_belt(camera / BELT_FILE) if (camera / BELT_FILE).exists() else None
        counts = in_parallel(lambda clip: score_clip(detector, clip, belt), find_clips(camera))
        return sum(counts, AlarmCounts())

    return {path.stem: of_camera(path.with_suffix("")) for path in sorted(folder.glob("*.dvc"))}
