"""`beltwatch predict` on a video: it is watched as a site with the default rules would."""

import contextlib
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.files import write_json
from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import draw_detections
from beltwatch.monitoring.alarms import Alarm, Alarmer
from beltwatch.monitoring.health import OK, Condition
from beltwatch.monitoring.monitor import Monitor, Outcome, check_motion
from beltwatch.monitoring.replay import replay
from beltwatch.vision.draw import draw_banner
from beltwatch.vision.video import VideoFile, VideoWriter

T = TypeVar("T")
_BANNER_SECONDS = 1.5


def predict_video(
    path: Path, alarmer: Alarmer, belt: Belt | None, out: Path, draw: Path | None
) -> None:
    video = VideoFile(path)
    if belt:
        try:
            belt.polygon(video.size)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        check_motion(belt, _until_it_fails(iter(video), []), path)
    drawn = draw / path.with_suffix(".mp4").name if draw else None
    rows: dict[int, list[dict[str, Any]]] = {}
    conditions: list[tuple[float, Condition]] = []
    failures: list[str] = []
    alarms, last_alarm = 0, None

    with VideoWriter(drawn, video.rate) if drawn else contextlib.nullcontext() as writer:
        monitor = Monitor(belt, alarmer, background=alarmer.detector.background)
        for outcome in _until_it_fails(replay(video, monitor), failures):
            frame, found = outcome.observation.frame, outcome.found
            place = {"image": path.name, "frame": frame.number, "seconds": round(frame.seconds, 3)}
            rows[frame.number] = [place | row for row in found.to_dicts()] if found else []
            for last_alarm in outcome.alarms:
                _mark(rows[last_alarm.frame.number], last_alarm)
                alarms += not last_alarm.escalates
            if outcome.condition:
                conditions.append((frame.seconds, outcome.condition))
            if writer:
                writer.write(_picture(outcome, last_alarm), frame.seconds)

    detections = [row for own in rows.values() for row in own]
    write_json(out, detections)
    print(f"{out}: {len(detections)} detections and {alarms} alarms in {len(rows)} frames")
    if video.note:
        print(f"{path}: {video.note}", file=sys.stderr)
    if failures := [*_blind_stretches(conditions), *failures]:
        raise UserError(list_of(f"{path}: objects may have been missed", failures))


def _until_it_fails(items: Iterator[T], failures: list[str]) -> Iterator[T]:
    """What was found before a file breaks off is still written."""
    try:
        yield from items
    except UserError as error:
        failures.append(str(error))


def _mark(rows: list[dict[str, Any]], alarm: Alarm) -> None:
    row = next(row for row in rows if row["xyxy"] == alarm.box["xyxy"])
    row["alarm"] = alarm.action


def _picture(outcome: Outcome, alarm: Alarm | None) -> np.ndarray:
    frame = outcome.observation.frame
    assert outcome.found
    polygon = outcome.belt.polygon(frame.size) if outcome.belt else None
    picture = draw_detections(frame.picture, polygon, outcome.found)
    if alarm and frame.seconds - alarm.frame.seconds < _BANNER_SECONDS:
        draw_banner(picture, f"ALARM: {alarm.box['label']}")
    elif outcome.condition and outcome.condition != OK:
        draw_banner(picture, f"Camera {outcome.condition.state}")
    return picture


def _blind_stretches(conditions: list[tuple[float, Condition]]) -> Iterator[str]:
    for condition, group in groupby(conditions, key=lambda entry: entry[1]):
        if condition != OK:
            times = [seconds for seconds, _ in group]
            yield f"from {times[0]:.1f} to {times[-1]:.1f} s, {condition.state}: {condition.reason}"
