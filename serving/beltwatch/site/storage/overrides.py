"""What was changed at the running site: polygons drawn in the console, and models rolled out.

Each holds only while what the site file names is still the same, so editing that file always wins.
"""

import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from beltwatch.common.files import read_versioned, write_json
from beltwatch.inference.belt import Belt

FORMAT_VERSION = 1


@dataclass(frozen=True)
class CameraOverrides:
    configured_model: str  # its identity
    configured_belt: Belt | None
    drawn_belt: Belt | None = None
    releases: tuple[str, ...] = ()  # folders under releases/, the newest last
    stale_fixtures: tuple[str, ...] = ()  # releases fitted before that drawing


@dataclass
class _Stored:
    cameras: dict[str, CameraOverrides] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


class Overrides:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "choices.json"
        self._lock = threading.Lock()
        self._stored = _Stored()
        if self._path.exists():
            self._stored = read_versioned(_Stored, self._path, FORMAT_VERSION)

    def reconcile(self, camera: str, model_id: str, belt: Belt | None) -> None:
        """Drops what overrode a model or belt that the site file no longer names."""
        own = self._stored.cameras.get(camera, CameraOverrides(model_id, belt))
        if own.configured_model != model_id:
            own = replace(own, configured_model=model_id, releases=())
        if own.configured_belt != belt:
            own = replace(own, configured_belt=belt, drawn_belt=None, stale_fixtures=own.releases)
        self.put(camera, own)

    def of(self, camera: str) -> CameraOverrides:
        return self._stored.cameras[camera]

    def put(self, camera: str, own: CameraOverrides) -> None:
        self._stored.cameras[camera] = own

    @property
    def releases_in_use(self) -> set[str]:
        return {release for own in self._stored.cameras.values() for release in own.releases}

    def save(self) -> None:
        with self._lock:
            write_json(self._path, self._stored)
