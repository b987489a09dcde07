"""A rollout, stage by stage. Only its last step is stored, so a kill undoes it too."""

import contextlib
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.site.camera import CONFIGURED, Camera
from beltwatch.site.models import Model
from beltwatch.site.rollout.preparing import check_on_past_alarms, commission_again
from beltwatch.site.rollout.release import unpack
from beltwatch.site.rollout.shadow import Shadow, give_way
from beltwatch.site.station import Station
from beltwatch.site.storage.journal import Event, new_event, timestamp

RECEIPT_VERSION = 1
FINAL_STAGES = ("done", "undone", "rolled back")
_RELEASES_KEPT = 2


class Rollouts:
    def __init__(self, station: Station) -> None:
        self.station, self.folder = station, station.site.folder / "releases"
        self.last: Event | None = next(iter(station.journal.find(1, type="rollout")), None)
        self._thread: threading.Thread | None = None
        self._cancelled, self._lock = threading.Event(), threading.Lock()

    def close_interrupted(self) -> None:
        if self.last and self.last["stage"] not in FINAL_STAGES:
            self._announce("undone", self.last["model"], "beltwatch stopped before it was through.")

    def start(self, release: IO[bytes], only: list[str], canaries: list[str]) -> Event:
        names = only or list(self.station.cameras)
        for given, known in ((only, list(self.station.cameras)), (canaries, names)):
            for name in set(given) - set(known):
                raise UserError(f"camera {unknown_name(name, known)}")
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
                target=self._roll, args=(staged, event, cameras, canaries or names[:1]), daemon=True
            )
            self._thread.start()
            return event

    def roll_back(self) -> Event:
        """Ends a rollout under way, or else undoes the last one."""
        with self._lock:
            if self._thread and self._thread.is_alive():
                self._cancelled.set()
                self._thread.join()
                if self.last and self.last["stage"] == "undone":
                    return self.last
            newest = {
                c: c.choices.releases[-1]
                for c in self.station.cameras.values()
                if c.choices.releases
            }
            if not newest:
                raise UserError(
                    "Every camera runs the site file's model: there is nothing to undo."
                )
            batch = max(Path(release).parent for release in newest.values())
            cameras = [
                camera for camera, release in newest.items() if Path(release).parent == batch
            ]
            left = cameras[0].model.id
            models = {c: c.model_of([CONFIGURED, *c.choices.releases][-2]) for c in cameras}
            for camera, model in models.items():
                camera.use(model)
                camera.choices.releases.pop()
            self.station.choices.save()
            back = ", ".join(f"{camera.name} runs {model.id}" for camera, model in models.items())
            return self._announce("rolled back", left, back)

    def receipt(self) -> dict[str, Any]:
        cameras = self.station.cameras.items()
        return {
            "format_version": RECEIPT_VERSION,
            "site": self.station.site.name,
            "time": timestamp(),
            "cameras": {name: camera.model.detector.manifest.identity for name, camera in cameras},
            "rollouts": self.station.journal.find(20, type="rollout"),
        }

    def _announce(self, stage: str, model: str, text: str) -> Event:
        self.last = new_event("rollout", None, stage=stage, model=model, text=text)
        self.station.emit(self.last)
        return self.last

    def _roll(self, bundle: Path, first: Event, cameras: list[Camera], canaries: list[str]) -> None:
        give_way()
        bounds, model_id = self.station.site.rollout, first["model"]
        # A count, not a time: an offline machine's clock may be set back.
        used = (int(Path(release).parent.name) for release in self.station.choices.releases_in_use)
        batch = f"{max(used, default=0) + 1:06}"
        old, new = {camera: camera.model for camera in cameras}, dict[Camera, Model]()
        try:
            findings = []
            for own in (camera.choices for camera in cameras):  # the number may have been used
                own.stale_fixtures = [r for r in own.stale_fixtures if not r.startswith(batch)]
            for camera in cameras:
                with _naming(camera):
                    new[camera] = commission_again(camera, bundle, f"{batch}/{camera.name}")
                    findings.append(
                        f"{camera.name}: {check_on_past_alarms(self.station, camera, new[camera])}"
                    )
            chosen = [camera for camera in cameras if camera.name in canaries]
            self._announce("shadow", model_id, "; ".join(findings))
            self._watch([Shadow(c, new[c], is_new=True) for c in cameras], bounds.shadow_minutes)
            for stage, live, minutes in (
                ("canary", chosen, bounds.canary_minutes),
                ("all", cameras, bounds.all_minutes),
            ):
                for camera in live:
                    camera.use(new[camera])
                self._announce(stage, model_id, f"live on {', '.join(c.name for c in live)}")
                self._watch([Shadow(c, old[c], is_new=False) for c in live], minutes)
            self._keep(cameras, batch)
        except Exception as error:  # whatever went wrong, the old model goes back
            for camera in cameras:
                camera.use(old[camera])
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
        before = {camera: camera.choices.releases for camera in cameras}
        for camera in cameras:
            camera.choices.releases = [*before[camera], f"{batch}/{camera.name}"][-_RELEASES_KEPT:]
        try:
            self.station.choices.save()
        except OSError:
            for camera in cameras:
                camera.choices.releases = before[camera]
            raise

    def _remove_unused(self) -> None:
        used = {release.partition("/")[0] for release in self.station.choices.releases_in_use}
        for batch in self.folder.glob("*"):
            if batch.name not in used:
                shutil.rmtree(batch, ignore_errors=True)

    @property
    def is_busy(self) -> bool:
        return bool(self.last and self.last["stage"] not in FINAL_STAGES)


@contextlib.contextmanager
def _naming(camera: Camera) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"camera {camera.name}: {error}") from None
