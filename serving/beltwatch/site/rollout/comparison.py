"""Shows a camera's old and new model the same objects. A blind model looks like a quiet belt."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from beltwatch.commission.checks import judge_stills
from beltwatch.commission.footage import read_footage
from beltwatch.commission.trial import LANES, Ride, ride_objects
from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key
from beltwatch.inference.cutouts import Cutout
from beltwatch.monitoring.observer import Observation
from beltwatch.monitoring.rules import ACTIONS, action_for
from beltwatch.site.camera import Camera
from beltwatch.site.models import Model
from beltwatch.site.rollout.known import KnownObject
from beltwatch.site.rollout.preparing import Fitted
from beltwatch.site.rollout.responses import Case, Response, Source, strongest, summary, weakness
from beltwatch.vision.geometry import box_ious

_SAME_OBJECT = 0.3  # IoU


class Comparison:
    """It remembers its results, so it can be brought up to date as objects pass."""

    def __init__(self, camera: Camera, old: Model, fitted: Fitted) -> None:
        self.camera = camera
        self.old = old
        self.new = fitted.model
        self.belt = fitted.belt
        self._frames = fitted.frames
        self._rules = camera.setup.settings.rules
        self._shown: dict[str, tuple[Response, Response] | None] = {}  # by event
        self._ridden: dict[Cutout, tuple[list[Ride], list[Ride]]] = {}
        self._cases: list[Case] = []
        self._weak_lanes: list[str] = []

    def update(
        self, known: Sequence[KnownObject], cutouts: Sequence[Cutout], go_on: Callable[[], None]
    ) -> None:
        """Both bundles' own cut-outs are ridden too. `go_on` raises to break off."""
        self._cases = []
        for each in known:
            go_on()
            if responses := self._show(each):
                self._cases.append(Case.of(each.source, each.event.label, self._rules, *responses))

        carried = [*self.old.detector.manifest.cutouts, *self.new.detector.manifest.cutouts]
        cutouts = list(dict.fromkeys([*carried, *cutouts]))
        if fresh := [cutout for cutout in cutouts if cutout not in self._ridden]:
            looks = judge_stills(read_footage(self._frames), self.belt).looks
            for cutout in fresh:
                go_on()
                self._ridden[cutout] = (
                    self._ride(looks, self.old, cutout),
                    self._ride(looks, self.new, cutout),
                )
        for cutout in cutouts:
            old, new = self._ridden[cutout]
            responses = _in_most_lanes(old), _in_most_lanes(new)
            self._cases.append(Case.of(Source.RIDDEN, cutout.label, self._rules, *responses))
        self._weak_lanes = _weak_lanes([self._ridden[cutout] for cutout in cutouts])

    def check(self, min_recall: float, excused: int) -> None:
        if weak := weakness(self._cases, min_recall, excused):
            raise UserError(weak)
        if self._weak_lanes:
            raise UserError(
                f"along {' and '.join(self._weak_lanes)}, the new model misses most of the ridden "
                "objects that the old one finds."
            )

    @property
    def is_tried(self) -> bool:
        """It has acted on an object that matters most: seeing wood says nothing about iron."""
        labels = [*self.old.classes, *self.new.classes]
        gravest = max(map(self._gravity, labels))
        return any(self._gravity(label) >= gravest for label in self._tried_labels)

    @property
    def untried_classes(self) -> list[str]:
        tried = {class_key(label) for label in self._tried_labels}
        return [label for label in self.new.classes if class_key(label) not in tried]

    @property
    def text(self) -> str:
        return summary(self._cases)

    @property
    def _tried_labels(self) -> set[str]:
        return {case.label for case in self._cases if case.new.reaches(case.due)}

    def _gravity(self, label: str) -> int:
        return ACTIONS.index(action_for(self._rules, label, None))

    def _show(self, known: KnownObject) -> tuple[Response, Response] | None:
        event = known.event
        if known.belt != self.belt:  # the camera has moved, and the fixtures in its picture too
            return None
        if event.id not in self._shown:
            picture = known.picture()
            if picture is None:
                self._shown[event.id] = None
            else:
                respond = partial(self._respond, picture, np.array([event.xyxy]))
                self._shown[event.id] = respond(self.old), respond(self.new)
        return self._shown[event.id]

    def _respond(self, picture: np.ndarray, box: np.ndarray, model: Model) -> Response:
        ruler = self.camera.setup.ruler
        [found] = model.detector.detect([picture], [self.belt], model.thresholds, ruler)
        responses = []
        for row, iou in zip(found.to_dicts(), box_ious(box, found.xyxy)[0], strict=True):
            if iou > _SAME_OBJECT:
                label, length = row["label"], row.get("length_mm")
                responses.append(Response(action_for(self._rules, label, length), label, length))
        return strongest(responses)

    def _ride(self, looks: list[Observation], model: Model, cutout: Cutout) -> list[Ride]:
        return ride_objects(looks, partial(self.camera.alarmer_for, model), [cutout])


def _weak_lanes(ridden: list[tuple[list[Ride], list[Ride]]]) -> list[str]:
    """Where the new model loses most of what the old one finds. One lost object may be chance."""
    found, lost = Counter[str](), Counter[str]()
    for old_rides, new_rides in ridden:
        for old, new in zip(old_rides, new_rides, strict=True):
            if old.alarms:
                found[old.lane] += 1
                lost[old.lane] += not new.alarms
    return [lane for lane in LANES if lost[lane] > max(1, found[lane] / 2)]


def _in_most_lanes(rides: list[Ride]) -> Response:
    """In one lane an object may be lost among lumps of its own colour."""
    responses = [
        strongest(
            Response(alarm.action, alarm.box["label"], alarm.box.get("length_mm"))
            for alarm in ride.alarms
        )
        for ride in rides
    ]
    return sorted(responses, key=lambda response: response.strength)[len(responses) // 2]
