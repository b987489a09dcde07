"""One alarm for each object that travels with the belt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import Detections
from beltwatch.inference.detector import Detector
from beltwatch.inference.ruler import Ruler
from beltwatch.monitoring.observer import Observation, Observer
from beltwatch.monitoring.rules import ACTIONS, Action, Rules, action_for
from beltwatch.monitoring.tracks import Track, Tracker
from beltwatch.vision.geometry import size_of, warp_boxes
from beltwatch.vision.video import Frame, VideoFile


@dataclass(frozen=True)
class Alarm:
    track: str
    action: Action
    frame: Frame
    box: dict[str, Any]  # label, score, xyxy and the measures
    others: list[dict[str, Any]]  # the frame's other travelling objects, each with its `track`
    escalates: bool = False  # the object has had a weaker alarm


@dataclass
class Alarmer:
    """Its detector may be changed between frames: the tracks carry on."""

    detector: Detector
    thresholds: Mapping[str, float] | None = None
    rules: Rules = field(default_factory=dict)
    ruler: Ruler | None = None
    found: Detections | None = None  # in the last frame

    def __post_init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._tracker = Tracker()
        self._raised: dict[Track, Action] = {}
        self._waiting: dict[Track, Alarm] = {}

    def see(self, glance: Observation) -> list[Alarm]:
        size, halved = size_of(glance.frame.picture), glance.frame.halved
        found = self.detector.detect_shrunk(size, halved, glance.belt, self.thresholds, self.ruler)
        self.found, on_belt = found, warp_boxes(found.xyxy, glance.to_belt)
        seen = self._tracker.update(on_belt, found.labels, found.scores, glance.position)
        rows = found.to_dicts()
        boxes = {t: _in_full(rows[i], t.label) for i, t in seen.items() if not t.is_fixed}
        for track, box in boxes.items():
            action = action_for(self.rules, track.label, max(box.get("size_mm", [0])))
            before = self._raised.get(track)
            if track.is_confirmed and (not before or ACTIONS.index(action) > ACTIONS.index(before)):
                others = [row | {"track": t.id} for t, row in boxes.items() if t is not track]
                self._waiting[track] = Alarm(
                    track.id, action, glance.frame, box, others, bool(before)
                )
        self._raised = {t: a for t, a in self._raised.items() if t in self._tracker.tracks}

        # A stop cannot wait. Anything less waits until the object's whole size is in view.
        def must_wait(track: Track, alarm: Alarm) -> bool:
            return (
                alarm.action != "stop"
                and track in boxes
                and track.is_entering
                and glance.is_running
            )

        return self._release([t for t, alarm in self._waiting.items() if not must_wait(t, alarm)])

    def finish(self) -> list[Alarm]:
        """What was still waiting when the frames ended."""
        return self._release(list(self._waiting))

    def _release(self, tracks: list[Track]) -> list[Alarm]:
        self._raised |= {track: self._waiting[track].action for track in tracks}
        return [self._waiting.pop(track) for track in tracks]


def _in_full(row: dict[str, Any], label: str) -> dict[str, Any]:
    corners = np.reshape(row["xyxy"], (2, 2))
    measures = {"centre": corners.mean(axis=0), "size": corners[1] - corners[0]}
    return (
        row | {key: value.round(1).tolist() for key, value in measures.items()} | {"label": label}
    )


def alarms_in(clip: Path, detector: Detector, belt: Belt | None) -> tuple[list[float], list[Alarm]]:
    """A file's frame times, and the alarms that a site with the default rules would raise."""
    lookout, eyes, times, alarms = Alarmer(detector), None, [], []
    for frame in VideoFile(clip):
        eyes = eyes or Observer(belt, size_of(frame.picture))
        times.append(frame.seconds)
        without_picture = replace(frame, pixels=np.empty(0))
        alarms += [
            replace(alarm, frame=without_picture) for alarm in lookout.see(eyes.glance(frame))
        ]
    return times, alarms
