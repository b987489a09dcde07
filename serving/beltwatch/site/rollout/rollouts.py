"""Starts a site's rollouts, takes them back, and says what became of them."""

import contextlib
import logging
import shutil
import threading
from pathlib import Path
from typing import IO, Any

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.site.events import RolloutEvent, Stage, timestamp
from beltwatch.site.models import remember_classes
from beltwatch.site.rollout.release import unpack
from beltwatch.site.rollout.shadow import give_way
from beltwatch.site.rollout.stages import Plan, Rollout
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import UnreadableError

RECEIPT_VERSION = 1
FINAL_STAGES = ("done", "undone", "rolled back")
_log = logging.getLogger(__name__)


class Rollouts:
    def __init__(self, station: Station) -> None:
        self.station = station
        self.folder = station.site.folder / "releases"
        self._journal = station.storage.journal
        self._overrides = station.storage.overrides
        self.last: RolloutEvent | None = None
        with contextlib.suppress(UnreadableError):  # the site starts without its history
            self.last = next(iter(self._journal.events(RolloutEvent, 1)), None)
        self._thread: threading.Thread | None = None
        self._cancelled = threading.Event()
        self._lock = threading.Lock()

    def close_interrupted(self) -> None:
        if self.last and self.is_busy:
            self._announce("undone", self.last.model, "beltwatch stopped before it was through.")

    def start(
        self, release: IO[bytes], only: list[str], canaries: list[str], accept_untried: bool
    ) -> RolloutEvent:
        names = list(dict.fromkeys(only or self.station.cameras))
        _check_known(only, list(self.station.cameras))
        _check_known(canaries, names)
        with self._lock:
            if self._thread and self._thread.is_alive():
                raise UserError("Another rollout is under way. Wait, or run `beltwatch rollback`.")
            self._remove_unused()
            staged = self.folder / "incoming"
            manifest = unpack(release, staged)
            if manifest.verdict.status == "refused":
                raise UserError("The gate refused this model, so it is not installed.")
            remember_classes(self.station.site.folder, manifest.classes)
            plan = Plan(
                bundle=staged,
                model_id=manifest.model_id,
                batch=self._next_batch(),
                cameras=[self.station.cameras[name] for name in names],
                canaries=canaries or names[:1],
                accept_untried=accept_untried,
            )
            self._cancelled.clear()
            event = self._announce("checking", manifest.model_id, f"for {', '.join(names)}")
            self._thread = threading.Thread(target=self._roll, args=[plan], daemon=True)
            self._thread.start()
            return event

    def roll_back(self) -> RolloutEvent:
        """Ends a rollout under way, or else undoes the last one."""
        with self._lock:
            if self._thread and self._thread.is_alive():
                self._cancelled.set()
                self._thread.join()
                if self.last and self.last.stage == "undone":
                    return self.last
            newest = {
                camera: camera.setup.overrides.releases[-1]
                for camera in self.station.cameras.values()
                if camera.setup.overrides.releases
            }
            if not newest:
                raise UserError(
                    "Every camera runs the site file's model: there is nothing to undo."
                )
            batch = max(Path(release).parent for release in newest.values())
            cameras = [
                camera for camera, release in newest.items() if Path(release).parent == batch
            ]
            left = cameras[0].snapshot.model.id
            with self._overrides.saving():
                remember_classes(self.station.site.folder, cameras[0].snapshot.model.classes)
                for camera in cameras:
                    camera.setup.set_releases(camera.setup.overrides.releases[:-1])
                models = {camera: camera.setup.newest_whole_model() for camera in cameras}
            for camera, model in models.items():
                camera.use_model(model)
            back = ", ".join(f"{camera.name} runs {model.id}" for camera, model in models.items())
            return self._announce("rolled back", left, back)

    def receipt(self) -> dict[str, Any]:
        models = {name: camera.snapshot.model for name, camera in self.station.cameras.items()}
        last = self.last
        events = self._journal.events(RolloutEvent, 20)
        if last and last is self.last and last.id not in {event.id for event in events}:
            events.insert(0, last)  # a full disk did not take it, and the command waits for it
        return {
            "format_version": RECEIPT_VERSION,
            "site": self.station.site.name,
            "time": timestamp(),
            "cameras": {name: model.detector.manifest.identity for name, model in models.items()},
            "rollouts": [event.to_dict() for event in events],
        }

    def _announce(self, stage: Stage, model: str, text: str, waiting: bool = False) -> RolloutEvent:
        _log.info("Rollout of %s, %s: %s", model, stage, text)
        event = RolloutEvent(
            site=self.station.site.name, stage=stage, model=model, text=text, waiting=waiting
        )
        self.last = event
        return self.station.recorder.record(event)

    def _roll(self, plan: Plan) -> None:
        give_way()

        def announce(stage: Stage, text: str, waiting: bool) -> None:
            self._announce(stage, plan.model_id, text, waiting)

        Rollout(self.station, plan, announce, self._cancelled).run()
        self._remove_unused()

    def _next_batch(self) -> str:
        """A count, not a time: an offline machine's clock may be set back."""
        used = (int(Path(release).parent.name) for release in self._overrides.releases_in_use)
        return f"{max(used, default=0) + 1:06}"

    def _remove_unused(self) -> None:
        used = {release.partition("/")[0] for release in self._overrides.releases_in_use}
        for batch in self.folder.glob("*"):
            if batch.name not in used:
                shutil.rmtree(batch, ignore_errors=True)

    @property
    def is_busy(self) -> bool:
        return bool(self.last and self.last.stage not in FINAL_STAGES)


def _check_known(names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"camera {unknown_name(name, known)}")
