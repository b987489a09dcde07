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
from beltwatch.monitoring.coverage import sightings_needed, usual_interval
from beltwatch.monitoring.observer import Observation
from beltwatch.monitoring.rules import ACTIONS, Action, Rules, action_for
from beltwatch.monitoring.tracks import SAME_BOX, Sighting, Track, Tracker
from beltwatch.vision.geometry import box_areas, box_ious, box_overlaps, scaling, warp_boxes
from beltwatch.vision.video import Frame

_PROOF_SECONDS = 3  # that something seen from the start is given to prove a fixture
_START_SECONDS = 0.3
_ENTERING_SECONDS = 1.5  # without moving, after which it is not going to come further in
_PIECE = 0.7  # the share of a box that lies in another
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


@dataclass(frozen=True)
class _Pending:
    action: Action
    frame: Frame
    row: dict[str, Any]
    rows: dict[str, dict[str, Any]]  # of all objects in that frame, by track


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
        self._waiting: dict[Track, _Pending] = {}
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
        rows = {track.id: track.last.row for track in seen}
        for track in seen:
            track.is_confirmed |= track.sightings >= needed
            self._prepare(track, rows, observation.frame, needed)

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
        if observation.travel.is_lost:
            return 1
        return sightings_needed(usual_interval(self._times) * (observation.travel.speed or 0))

    def _may_be_fixture(self, track: Track, observation: Observation) -> bool:
        """Proof is that it was there before, and has stayed while the belt ran."""
        fixtures = observation.fixtures
        if track.has_moved or track.is_confirmed:
            return False
        is_from_start = track.began - self._began <= _START_SECONDS and not fixtures.is_remembered
        if not (track.fixed_looks >= track.sightings / 2 or is_from_start):
            return False
        return fixtures.are_proved or observation.frame.seconds - track.began < _PROOF_SECONDS

    def _prepare(
        self, track: Track, rows: dict[str, dict[str, Any]], frame: Frame, needed: int
    ) -> None:
        """Of the classes that it has been given, the one with the strongest action counts."""

        def strength(label: str) -> tuple[int, float]:
            return ACTIONS.index(self._action(track.rows[label])), track.votes[label]

        steady = [label for label, count in track.counts.items() if count >= min(needed, 2)]
        label = max(steady or [track.label], key=strength)
        action = self._action(track.rows[label])
        if _is_stronger(action, self._raised.get(track)):
            named = {key: track.rows[label][key] for key in ("label", "score")}
            self._waiting[track] = _Pending(action, frame, track.last.row | named, rows)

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
            is_left_behind = other.is_standing or (track.has_moved and not other.has_moved)
            if other is track or is_left_behind:
                continue
            own, its = track.expected[None], other.expected[None]
            is_piece = box_overlaps(own, its) > _PIECE * min(box_areas(own), box_areas(its))
            if box_ious(own, its) > SAME_BOX or (is_piece and track.label in other.counts):
                return other
        return None

    def _raise(self, track: Track) -> Alarm | None:
        pending = self._waiting.pop(track)
        others = [
            _in_full(row) | {"track": id_} for id_, row in pending.rows.items() if id_ != track.id
        ]
        whole = None if track in self._raised else self._whole_of(track)
        if whole:
            track.id, self._raised[track] = whole.id, self._raised[whole]
        before = self._raised.get(track)
        if not _is_stronger(pending.action, before):
            return None
        self._raised[track] = self._raised[whole or track] = pending.action
        box = _in_full(pending.row)
        return Alarm(track.id, pending.action, pending.frame, box, others, bool(before))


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
