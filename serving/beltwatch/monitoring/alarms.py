"""One alarm for each object that the detector sees, unless it is proved to be a fixture."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beltwatch.inference.detections import Detections
from beltwatch.inference.detector import Detector
from beltwatch.inference.ruler import Ruler
from beltwatch.monitoring.belt_view import BeltView
from beltwatch.monitoring.coverage import sightings_needed
from beltwatch.monitoring.observer import Observation
from beltwatch.monitoring.rules import ACTIONS, Action, Rules, action_for
from beltwatch.monitoring.tracks import Sighting, Track, Tracker
from beltwatch.vision.geometry import box_areas, box_ious, box_overlaps, scaling, warp_boxes
from beltwatch.vision.video import Frame

_PROOF_SECONDS = 3  # that something seen from the start is given to prove a fixture
_START_SECONDS = 0.3
_ENTERING_SECONDS = 1.5  # without moving, after which it is not going to come further in
_PIECE, _SAME_BOX = 0.7, 0.6  # the share of a box that lies in another; and an IoU
_DOUBT_SECONDS = 5
_MOST_DOUBTS = 2.5  # sightings that led nowhere, each weighed from 0 at the threshold to 1


@dataclass(frozen=True)
class Alarm:
    track: str
    action: Action
    frame: Frame
    box: dict[str, Any]  # label, score, xyxy and the measures
    others: list[dict[str, Any]]  # the frame's other objects, each with its `track`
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
        self._view: BeltView | None = None
        self._times = deque[float](maxlen=8)
        self._began = 0.0
        self._raised: dict[Track, Action] = {}
        self._waiting: dict[Track, Alarm] = {}
        self._doubts = deque[tuple[float, float]]()  # when, and how much

    @property
    def is_doubtful(self) -> bool:
        """Much has been detected of late that never became an alarm."""
        return sum(weight for _, weight in self._doubts) >= _MOST_DOUBTS

    def see(self, observation: Observation) -> list[Alarm]:
        frame, belt = observation.frame, observation.view.belt
        found = self.detector.detect_shrunk(
            frame.size, frame.halved, belt, self.thresholds, self.ruler
        )
        return self.judge(observation, found)

    def judge(self, observation: Observation, found: Detections) -> list[Alarm]:
        """For detections that have been made already."""
        self.found = found
        seconds = observation.frame.seconds
        self._follow_view(observation)
        sightings = _sightings(observation, found)
        ended = self._tracker.update(
            sightings, observation.travel.velocity, seconds, observation.fixtures.still_show
        )
        seen = [
            track
            for track in self._tracker.tracks
            if not track.misses and not self._may_be_fixture(track, observation)
        ]
        needed = self._sightings_needed(observation)
        for track in seen:
            track.is_confirmed |= track.sightings >= needed
            self._prepare(track, seen, observation.frame, needed)

        due = [track for track in ended if self._is_owed_an_alarm(track, observation)]
        due += [track for track in self._tracker.tracks if self._is_due(track, seconds)]
        # The largest first, so that its pieces find it reported.
        due.sort(key=lambda track: -box_areas(track.box))
        alarms = [alarm for track in due if (alarm := self._raise(track))]
        for track in ended:
            self._raised.pop(track, None)
            self._waiting.pop(track, None)
        while self._doubts and self._doubts[0][0] < seconds - _DOUBT_SECONDS:
            self._doubts.popleft()
        return alarms

    def finish(self) -> list[Alarm]:
        """What was still waiting when the frames ended."""
        confirmed = [track for track in self._waiting if track.is_confirmed]
        return [alarm for track in confirmed if (alarm := self._raise(track))]

    def _follow_view(self, observation: Observation) -> None:
        before, view = self._view, observation.view
        if before is None:
            self._began = observation.frame.seconds
        elif view is not before:
            resized = scaling(*np.divide(view.size, before.size))
            self._tracker.move_to(view.to_belt @ resized @ np.linalg.inv(before.to_belt))
        self._view = view
        if observation.is_look:
            self._times.append(observation.frame.seconds)

    def _sightings_needed(self, observation: Observation) -> int:
        interval = np.median(np.diff(self._times)) if len(self._times) > 1 else 0
        if observation.travel.is_lost:
            return 1
        return sightings_needed(float(interval) * (observation.travel.speed or 0))

    def _may_be_fixture(self, track: Track, observation: Observation) -> bool:
        """Proof is that it was there before, and has stayed while the belt ran."""
        fixtures = observation.fixtures
        if track.has_moved or track.is_confirmed:
            return False
        is_from_start = track.began - self._began <= _START_SECONDS and not fixtures.is_remembered
        if not (track.fixed_looks >= track.sightings / 2 or is_from_start):
            return False
        return fixtures.are_proved or observation.frame.seconds - track.began < _PROOF_SECONDS

    def _prepare(self, track: Track, seen: list[Track], frame: Frame, needed: int) -> None:
        """Of the classes that it has been given, the one with the strongest action counts."""

        def strength(label: str) -> tuple[int, float]:
            return ACTIONS.index(self._action(track.rows[label])), track.votes[label]

        steady = [label for label, count in track.counts.items() if count >= min(needed, 2)]
        label = max(steady or [track.label], key=strength)
        action = self._action(track.rows[label])
        if _is_stronger(action, self._raised.get(track)):
            box = _in_full(
                track.last.row | {key: track.rows[label][key] for key in ("label", "score")}
            )
            others = [_in_full(t.last.row) | {"track": t.id} for t in seen if t is not track]
            self._waiting[track] = Alarm(track.id, action, frame, box, others)

    def _action(self, row: dict[str, Any]) -> Action:
        return action_for(self.rules, row["label"], row.get("length_mm"))

    def _is_due(self, track: Track, seconds: float) -> bool:
        """A stop cannot wait. Anything less waits until the object's whole size is in view."""
        if track not in self._waiting or not track.is_confirmed:
            return False
        is_coming_in = track.is_entering and seconds - track.last_moved < _ENTERING_SECONDS
        return self._waiting[track].action == "stop" or bool(track.misses) or not is_coming_in

    def _is_owed_an_alarm(self, track: Track, observation: Observation) -> bool:
        """Too few sightings rule an object out only if it is known to have had more looks."""
        if track not in self._waiting:
            return False
        was_followed = observation.travel.speed is not None
        if track.is_confirmed or not (
            was_followed or observation.fixtures.still_show(track.last.patch)
        ):
            return True
        if not self._whole_of(track):
            threshold = (self.thresholds or self.detector.manifest.thresholds)[track.label]
            weight = (track.best_score - threshold) / (1 - threshold + 1e-6)
            self._doubts.append((observation.frame.seconds, max(weight, 0)))
        return False

    def _whole_of(self, track: Track) -> Track | None:
        """The reported object that this one is a piece of, or a second box on."""
        for other in self._raised:
            if other is track or other.is_standing:
                continue
            own, its = track.expected[None], other.expected[None]
            is_piece = box_overlaps(own, its) > _PIECE * min(box_areas(own), box_areas(its))
            if box_ious(own, its) > _SAME_BOX or (is_piece and track.label in other.counts):
                return other
        return None

    def _raise(self, track: Track) -> Alarm | None:
        alarm, whole = self._waiting.pop(track), track
        if track not in self._raised and (whole := self._whole_of(track) or track) is not track:
            track.id, self._raised[track] = whole.id, self._raised[whole]
        before = self._raised.get(track)
        if not _is_stronger(alarm.action, before):
            return None
        self._raised[track] = self._raised[whole] = alarm.action
        return Alarm(track.id, alarm.action, alarm.frame, alarm.box, alarm.others, bool(before))


def _is_stronger(action: Action, than: Action | None) -> bool:
    return than is None or ACTIONS.index(action) > ACTIONS.index(than)


def _sightings(observation: Observation, found: Detections) -> list[Sighting]:
    fixtures = observation.fixtures
    on_belt = warp_boxes(found.xyxy, observation.view.to_belt)
    shares = found.xyxy / np.tile(observation.frame.size, 2)
    patches = [fixtures.patch(box) for box in shares]
    return [
        Sighting(box, row["label"], row["score"], row, patch, fixtures.include(patch))
        for box, row, patch in zip(on_belt, found.to_dicts(), patches, strict=True)
    ]


def _in_full(row: dict[str, Any]) -> dict[str, Any]:
    corners = np.reshape(row["xyxy"], (2, 2))
    measures = {"centre": corners.mean(axis=0), "size": corners[1] - corners[0]}
    return row | {key: value.round(1).tolist() for key, value in measures.items()}
