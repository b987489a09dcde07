"""What was changed at the running site: polygons drawn in the console, and models rolled out.

Each holds only while what the site file names is still the same, so editing that file always wins.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from beltwatch.common.files import read_versioned, write_json
from beltwatch.inference.belt import Belt

FORMAT_VERSION = 1


@dataclass
class CameraOverrides:
    configured_model: str  # its identity
    configured_belt: Belt | None
    drawn_belt: Belt | None = None
    releases: list[str] = field(default_factory=list)  # folders under releases/, the newest last
    stale_fixtures: list[str] = field(default_factory=list)  # releases fitted before that drawing


@dataclass
class _Stored:
    cameras: dict[str, CameraOverrides] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


class Overrides:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / "choices.json", threading.Lock()
        exists = self._path.exists()
        self._stored = read_versioned(_Stored, self._path, FORMAT_VERSION) if exists else _Stored()

    def of(self, camera: str, model_id: str, belt: Belt | None) -> CameraOverrides:
        own = self._stored.cameras.setdefault(camera, CameraOverrides(model_id, belt))
        if own.configured_model != model_id:
            own.configured_model, own.releases = model_id, []
        if own.configured_belt != belt:
            own.configured_belt, own.drawn_belt, own.stale_fixtures = belt, None, list(own.releases)
        return own

    @property
    def releases_in_use(self) -> set[str]:
        return {release for own in self._stored.cameras.values() for release in own.releases}

    def save(self) -> None:
        with self._lock:
            write_json(self._path, self._stored)
