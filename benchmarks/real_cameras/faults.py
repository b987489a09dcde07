"""Ways to lose an object, made from real clips. None may be lost while the camera reads ok."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.data.known_clips import Passage
from beltwatch.inference.belt import Belt, polygon_in
from beltwatch.inference.detections import Detections
from beltwatch.inference.detector import Detector, MinScore
from beltwatch.inference.ruler import Ruler
from beltwatch.monitoring.alarms import Alarmer
from beltwatch.monitoring.monitor import Monitor
from beltwatch.monitoring.replay import replay
from beltwatch.vision.geometry import UNIT_SQUARE, Size, homography, polygon_mask, warp_points
from beltwatch.vision.video import VideoFile
from real_cameras.clips import Clips, Watched

Row = list[object]
Painter = Callable[[np.ndarray, float], np.ndarray]
_SECONDS, _ONSET = 14.2, 4.9  # each falls between two bars
_BLUE, _DULL_BLUE, _RED, _GREEN = (230, 20, 20), (150, 95, 95), (20, 20, 230), (20, 230, 20)
_CUT_OUTLINE = ((112, 0), (550, 0), (640, 95), (640, 360), (0, 360), (0, 80))


class PaintFinder(Detector):
    """Boxes each patch of paint, where `marker-bundle` gives one box around them all."""

    def detect_shrunk(
        self,
        size: Size,
        shrunk: Callable[[int], np.ndarray],
        belt: Belt | None,
        min_score: MinScore,
        ruler: Ruler | None,
    ) -> Detections:
        picture, boxes, labels = shrunk(1).astype(np.int16), [], []
        for channel, label in enumerate(("marker", "wood", "marker")):
            others = np.delete(picture, channel, axis=2).max(axis=2)
            is_paint = (picture[..., channel] - others > 35) & (others < 110)
            for x, y, w, h, area in cv2.connectedComponentsWithStats(is_paint.view("u1"))[2][1:]:
                if area > 15:
                    boxes.append([x, y, x + w, y + h])
                    labels.append(label)
        return Detections(np.reshape(boxes, (-1, 4)).astype(float), np.ones(len(boxes)), labels)


@dataclass(frozen=True)
class Rider:
    """One painted object, which enters the view at `start`."""

    belt: Belt
    speed: float
    start: float
    half: tuple[float, float] = (0.03, 0.11)
    colour: tuple[int, int, int] = _BLUE
    jams_at: float = np.inf

    def __call__(self, picture: np.ndarray, seconds: float) -> np.ndarray:
        along = min((seconds - self.start) * self.speed, self.jams_at)
        if 0 <= along <= 1:
            corners = ((along, 0.5) + (2 * UNIT_SQUARE - 1) * self.half).clip(0, 1)
            outline = warp_points(corners, homography(UNIT_SQUARE, np.array(self.belt.points)))
            cv2.fillPoly(picture, [outline.round().astype(np.int32)], self.colour)
        return picture

    @property
    def passage(self) -> list[Passage]:
        return [Passage(label="marker", start=self.start, end=self.start + 1 / self.speed)]


def _stops_with_paint_finder(clips: Clips, video: Path, belt: Belt) -> Watched:
    finder = PaintFinder(clips.marker, 1)
    alarms: list[float] = []
    states: list[tuple[float, str]] = []
    alarmer = Alarmer(finder, {"marker": 0.5, "wood": 0.5}, {"wood": "warn"})
    for outcome in replay(VideoFile(video), Monitor(belt, alarmer)):
        alarms += [alarm.frame.seconds for alarm in outcome.alarms if alarm.action == "stop"]
        if outcome.condition and [outcome.condition.state] != [state for _, state in states[-1:]]:
            states.append((outcome.observation.frame.seconds, str(outcome.condition.state)))
    return Watched(alarms, states)


def polygons(clips: Clips) -> Iterator[Row]:
    video, objects, belt = clips.ridden("chocolates")
    cut = replace(belt, points=_CUT_OUTLINE)
    yield clips.watch(video, cut).row("an outline that the frame cuts", objects)
    yield clips.watch(video, None).row("no polygon, chocolates", objects)

    video, objects, belt = clips.ridden("mine-running")
    yield clips.watch(video, None).row("no polygon, mine", objects)
    beside = replace(belt, points=((20, 60), (20, 380), (150, 380), (150, 60)))
    yield clips.watch(video, beside).row("a polygon beside the belt", objects)
    crossed = replace(belt, points=tuple(belt.points[index] for index in (0, 2, 1, 3)))
    row: Row = ["a crossed polygon", len(objects), 0, 0, "refused at the start", 0]
    with contextlib.suppress(UserError):
        row = clips.watch(video, crossed).row("a crossed polygon", objects)
    yield row


def objects_that_differ(clips: Clips) -> Iterator[Row]:
    belt, speed = clips.ridden("mine-running")[2], clips.truth["mine-running"]["speed"]
    bar = Rider(belt, speed, _ONSET)
    timber = Rider(belt, speed, _ONSET, (0.08, 0.2), _GREEN)

    def false_box(picture: np.ndarray, _: float) -> np.ndarray:
        return cv2.rectangle(picture, (205, 135), (430, 378), _RED, 3)

    cases: dict[str, tuple[list[Painter], int]] = {
        "a small, dull object in six frames": (
            [replace(bar, half=(0.015, 0.02), colour=_DULL_BLUE)],
            8,
        ),
        "an object that jams": ([replace(bar, jams_at=0.1)], 1),
        "an object inside a fixed false box": ([false_box, bar], 1),
        "a bar on wood, which only warns": ([timber, bar], 1),
    }
    for name, (painters, every) in cases.items():

        def paint(picture: np.ndarray, seconds: float, own: list[Painter] = painters) -> np.ndarray:
            for painter in own:
                picture = painter(picture, seconds)
            return picture

        video = clips.altered(clips.raw("mine-running"), paint, 9, every)
        yield _stops_with_paint_finder(clips, video, belt).row(name, bar.passage)


def spoiled_pictures(clips: Clips) -> Iterator[Row]:
    video, objects, belt = clips.ridden("mine-running")
    objects = [passage for passage in objects if passage.start < _SECONDS]
    assert belt.size
    rng, under = np.random.default_rng(0), polygon_mask(polygon_in(belt, belt.size), belt.size)
    lumps = cv2.resize(rng.normal(0, 8, (12, 16)), belt.size, interpolation=cv2.INTER_CUBIC)
    held: list[np.ndarray] = []

    def mud(picture: np.ndarray, _: float) -> np.ndarray:
        grey = lumps + rng.normal(0, 2, lumps.shape)
        picture[under] = (grey[under][:, None] + (45, 60, 75)).clip(0, 255)
        return picture

    def frozen(picture: np.ndarray, _: float) -> np.ndarray:
        held.append(picture)
        return held[0]

    spoilers: dict[str, Painter] = {
        "mud over the belt": mud,
        "a lamp on for one frame in five": lambda p, t: p // 12 if round(25 * t) % 5 else p,
        "a frozen picture": frozen,
        "a blurred picture": lambda picture, _: cv2.GaussianBlur(picture, (0, 0), 5),
        "a covered lens": lambda p, _: rng.normal(90, 2, p.shape).astype(np.uint8),
    }
    for name, spoil in spoilers.items():

        def later(picture: np.ndarray, seconds: float, own: Painter = spoil) -> np.ndarray:
            return own(picture, seconds) if seconds >= _ONSET else picture

        yield clips.watch(clips.altered(video, later, _SECONDS), belt).row(name, objects)


def spoiled_streams(clips: Clips) -> Iterator[Row]:
    video, objects, belt = clips.ridden("mine-running")
    sparse = clips.altered(video, lambda picture, _: picture, every=28)
    yield clips.watch(sparse, belt).row("0.6 of the view a frame", objects)

    objects = [passage for passage in objects if passage.start < _SECONDS]
    whole = clips.altered(video, lambda picture, _: picture, _SECONDS)
    data = bytearray(whole.read_bytes())
    start = len(data) // 3
    data[start : start + 20_000] = bytes(20_000)
    whole.write_bytes(data)
    yield clips.watch(whole, belt).row("damaged packets", objects)
