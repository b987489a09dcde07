"""A rollout, stage by stage. Only its last step is stored, so a kill undoes it too."""

import contextlib
import logging
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.site.camera import Camera
from beltwatch.site.events import RolloutEvent, Stage, timestamp
from beltwatch.site.models import Model
from beltwatch.site.rollout.preparing import check_on_past_alarms, commission_again
from beltwatch.site.rollout.release import unpack
from beltwatch.site.rollout.shadow import Shadow, give_way
from beltwatch.site.setups import CONFIGURED
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import UnreadableError

RECEIPT_VERSION = 1
FINAL_STAGES = ("done", "undone", "rolled back")
_RELEASES_KEPT = 2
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

    def start(self, release: IO[bytes], only: list[str], canaries: list[str]) -> RolloutEvent:
        names = only or list(self.station.cameras)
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
            cameras = [self.station.cameras[name] for name in names]
            self._cancelled.clear()
            event = self._announce("checking", manifest.model_id, f"for {', '.join(names)}")
            self._thread = threading.Thread(
                target=self._roll,
                args=(staged, manifest.model_id, cameras, canaries or names[:1]),
                daemon=True,
            )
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
            models = {camera: _model_before(camera) for camera in cameras}
            for camera, model in models.items():
                camera.use_model(model)
                camera.setup.set_releases(camera.setup.overrides.releases[:-1])
            self._overrides.save()
            back = ", ".join(f"{camera.name} runs {model.id}" for camera, model in models.items())
            return self._announce("rolled back", left, back)

    def receipt(self) -> dict[str, Any]:
        models = {name: camera.snapshot.model for name, camera in self.station.cameras.items()}
        return {
            "format_version": RECEIPT_VERSION,
            "site": self.station.site.name,
            "time": timestamp(),
            "cameras": {name: model.detector.manifest.identity for name, model in models.items()},
            "rollouts": [event.to_dict() for event in self._journal.events(RolloutEvent, 20)],
        }

    def _announce(self, stage: Stage, model: str, text: str) -> RolloutEvent:
        _log.info("Rollout of %s, %s: %s", model, stage, text)
        event = RolloutEvent(site=self.station.site.name, stage=stage, model=model, text=text)
        self.last = event
        return self.station.recorder.record(event)

    def _roll(
        self, bundle: Path, model_id: str, cameras: list[Camera], canaries: list[str]
    ) -> None:
        give_way()
        bounds = self.station.site.rollout
        # A count, not a time: an offline machine's clock may be set back.
        used = (int(Path(release).parent.name) for release in self._overrides.releases_in_use)
        batch = f"{max(used, default=0) + 1:06}"
        old = {camera: camera.snapshot.model for camera in cameras}
        new: dict[Camera, Model] = {}

        def go_live(stage: Stage, live: list[Camera], minutes: float) -> None:
            for camera in live:
                camera.use_model(new[camera])
            self._announce(stage, model_id, f"live on {', '.join(c.name for c in live)}")
            self._watch([Shadow(c, old[c], is_new=False) for c in live], minutes)

        try:
            results = []
            for camera in cameras:
                with _naming(camera):
                    new[camera] = commission_again(camera, bundle, f"{batch}/{camera.name}")
                    result = check_on_past_alarms(self.station, camera, new[camera])
                results.append(f"{camera.name}: {result}")
            self._announce("shadow", model_id, "; ".join(results))
            self._watch([Shadow(c, new[c], is_new=True) for c in cameras], bounds.shadow_minutes)
            go_live("canary", [c for c in cameras if c.name in canaries], bounds.canary_minutes)
            go_live("all", cameras, bounds.all_minutes)
            self._keep(cameras, batch)
        except Exception as error:  # whatever went wrong, the old model goes back
            if not isinstance(error, UserError):
                _log.exception("The rollout of %s failed.", model_id)
            for camera in cameras:
                camera.use_model(old[camera])
            self._announce("undone", model_id, str(error) or repr(error))
        else:
            self._announce("done", model_id, f"{len(cameras)} cameras run it")
        self._remove_unused()

    def _watch(self, shadows: list[Shadow], minutes: float) -> None:
        try:
            while not self._cancelled.wait(0.2):
                for shadow in shadows:
                    if fault := shadow.fault(self.station.site.rollout):
                        raise UserError(f"camera {shadow.camera.name}: {fault}.")
                if min(shadow.minutes for shadow in shadows) >= minutes:
                    return
            raise UserError("It was rolled back by hand.")
        finally:
            for shadow in shadows:
                shadow.close()

    def _keep(self, cameras: list[Camera], batch: str) -> None:
        before = {camera: camera.setup.overrides.releases for camera in cameras}
        for camera in cameras:
            releases = (*before[camera], f"{batch}/{camera.name}")
            camera.setup.set_releases(releases[-_RELEASES_KEPT:])
        try:
            self._overrides.save()
        except OSError:
            for camera in cameras:
                camera.setup.set_releases(before[camera])
            raise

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


def _model_before(camera: Camera) -> Model:
    history = [CONFIGURED, *camera.setup.overrides.releases]
    return camera.setup.model_of(history[-2])


@contextlib.contextmanager
def _naming(camera: Camera) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"camera {camera.name}: {error}") from None
