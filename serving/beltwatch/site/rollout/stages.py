"""A rollout, stage by stage. Only its last step is stored, so a kill undoes it too."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.site.camera import Camera
from beltwatch.site.events import Stage
from beltwatch.site.rollout.comparison import Comparison
from beltwatch.site.rollout.known import cutouts_of, known_objects
from beltwatch.site.rollout.preparing import commission_again, compare_classes
from beltwatch.site.rollout.shadow import Shadow
from beltwatch.site.station import Station
from beltwatch.site.storage.faults import cause_of

_RELEASES_KEPT = 2
_TICK_SECONDS = 0.2
_COMPARE_EVERY_SECONDS = 5  # while it waits for an object
_HOW_TO_GO_ON = (
    "Send one down the belt, or run `beltwatch rollback` and roll out again with --accept-untried."
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    bundle: Path
    model_id: str
    batch: str  # its folder under releases/
    cameras: list[Camera]
    canaries: list[str]
    accept_untried: bool


class Rollout:
    """`announce` takes a stage, a text, and whether the rollout is waiting."""

    def __init__(
        self,
        station: Station,
        plan: Plan,
        announce: Callable[[Stage, str, bool], None],
        cancelled: threading.Event,
    ) -> None:
        self._station = station
        self._bounds = station.site.rollout
        self._plan = plan
        self._announce = announce
        self._cancelled = cancelled
        self._comparisons: list[Comparison] = []
        self._compared_at = 0.0

    def run(self) -> None:
        try:
            notes = self._check()
            self._shadow(notes)
            canaries = [c for c in self._comparisons if c.camera.name in self._plan.canaries]
            self._go_live("canary", canaries, self._bounds.canary_minutes)
            self._go_live("all", self._comparisons, self._bounds.all_minutes)
            self._keep()
        except Exception as error:  # whatever went wrong, the old model goes back
            if not isinstance(error, UserError):
                _log.exception("The rollout of %s failed.", self._plan.model_id)
            for comparison in self._comparisons:
                comparison.camera.use_model(comparison.old)
            cause = cause_of(error) if isinstance(error, OSError) else str(error) or repr(error)
            self._announce("undone", cause, False)
        else:
            gaps = [
                f"on {each.camera.name} it is untried for {', '.join(each.untried_classes)}"
                for each in self._comparisons
                if each.untried_classes
            ]
            text = "; ".join([f"{len(self._comparisons)} cameras run it", *gaps])
            self._announce("done", text, False)

    def _check(self) -> list[str]:
        """Returns what there is to say about the classes."""
        notes = []
        for camera in self._plan.cameras:
            self._go_on()
            old = camera.snapshot.model
            with _naming(camera):
                fitted = commission_again(camera, self._plan.bundle, self._release_of(camera))
                notes += compare_classes(camera, old, fitted.model)
            self._comparisons.append(Comparison(camera, old, fitted))
        self._compare(excused=0)
        return list(dict.fromkeys(notes))

    def _shadow(self, notes: list[str]) -> None:
        results = [f"{each.camera.name}: {each.text}" for each in self._comparisons]
        if self._awaits_an_object:
            notes = [*notes, f"it stays in shadow until an object has passed {self._untried}"]
        self._announce("shadow", "; ".join(results + notes), False)
        shadows = [Shadow(each.camera, each.new, is_new=True) for each in self._comparisons]
        self._watch("shadow", shadows, self._bounds.shadow_minutes)

    def _go_live(self, stage: Stage, live: list[Comparison], minutes: float) -> None:
        for each in live:
            each.camera.use_model(each.new)
        self._announce(stage, f"live on {', '.join(each.camera.name for each in live)}", False)
        self._watch(stage, [Shadow(each.camera, each.old, is_new=False) for each in live], minutes)

    def _keep(self) -> None:
        with self._station.storage.overrides.saving():
            for camera in self._plan.cameras:
                releases = (*camera.setup.overrides.releases, self._release_of(camera))
                camera.setup.set_releases(releases[-_RELEASES_KEPT:])

    def _watch(self, stage: Stage, shadows: list[Shadow], minutes: float) -> None:
        said = ""
        has_had_its_time = False
        try:
            while True:
                self._go_on(_TICK_SECONDS)
                for shadow in shadows:
                    if fault := shadow.fault(self._bounds):
                        raise UserError(f"camera {shadow.camera.name}: {fault}.")
                if behind := [shadow for shadow in shadows if shadow.minutes < minutes]:
                    obstacle = self._about_stalled(behind)
                else:
                    since = time.monotonic() - self._compared_at
                    if not has_had_its_time or since > _COMPARE_EVERY_SECONDS:
                        # On what has passed or been marked meanwhile. A few alarms may be false.
                        self._compare(excused=self._bounds.alarm_slack)
                    has_had_its_time = True
                    if stage != "shadow" or not self._awaits_an_object:
                        return
                    obstacle = (
                        f"waiting for an object to pass {self._untried}: nothing shows yet that "
                        f"the new model would act on one. {_HOW_TO_GO_ON}"
                    )
                if obstacle != said:
                    self._announce(stage, obstacle or "it goes on", bool(obstacle))
                    said = obstacle
        finally:
            for shadow in shadows:
                shadow.close()

    def _compare(self, excused: int) -> None:
        storage = self._station.storage
        known = [known_objects(storage, each.camera.setup, each.belt) for each in self._comparisons]
        cutouts = cutouts_of(chain(*known))  # whichever camera saw one, it rides past them all
        for comparison, own in zip(self._comparisons, known, strict=True):
            with _naming(comparison.camera):
                comparison.update(own, cutouts, self._go_on)
                comparison.check(self._bounds.min_recall, excused)
        self._compared_at = time.monotonic()

    def _about_stalled(self, shadows: list[Shadow]) -> str:
        names = [shadow.camera.name for shadow in shadows if shadow.is_stalled()]
        if not names:
            return ""
        cameras = self._station.status().cameras
        causes = [
            f"the belt at {name} stands still"
            if cameras[name].state == "ok"
            else f"{name} is {cameras[name].state}"
            for name in names
        ]
        return f"waiting, since {' and '.join(causes)}. Only minutes of a running belt count."

    @property
    def _untried(self) -> str:
        return ", ".join(each.camera.name for each in self._comparisons if not each.is_tried)

    @property
    def _awaits_an_object(self) -> bool:
        return bool(self._untried) and not self._plan.accept_untried

    def _release_of(self, camera: Camera) -> str:
        return f"{self._plan.batch}/{camera.name}"

    def _go_on(self, after_seconds: float = 0) -> None:
        if self._cancelled.wait(after_seconds):
            raise UserError("It was rolled back by hand.")


@contextlib.contextmanager
def _naming(camera: Camera) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"camera {camera.name}: {error}") from None
