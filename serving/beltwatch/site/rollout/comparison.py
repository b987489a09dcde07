"""Shows a camera's old and new model the same objects. A blind model looks like a quiet belt."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from beltwatch.commission.checks import judge_stills
from beltwatch.commission.footage import read_footage
from beltwatch.commission.trial import LANES, Ride, failed_lanes, ride_objects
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
        seen_by_old = []
        for cutout in cutouts:
            old, new = self._ridden[cutout]
            responses = _in_most_lanes(old), _in_most_lanes(new)
            self._cases.append(Case.of(Source.RIDDEN, cutout.label, self._rules, *responses))
            seen_by_old += [ride for before, ride in zip(old, new, strict=True) if before.alarms]
        has_every_lane = {ride.lane for ride in seen_by_old} == set(LANES)
        self._weak_lanes = failed_lanes(seen_by_old) if has_every_lane else []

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
