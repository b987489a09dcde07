"""What was changed at the running site: polygons drawn in the console, and models rolled out.

Each holds only while what the site file names is still the same, so editing that file always wins.
"""

import contextlib
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.common.files import write_json
from beltwatch.inference.belt import Belt
from beltwatch.inference.ruler import Ruler
from beltwatch.site.storage.faults import DamagedError, cause_of, parse_stored, set_aside

OVERRIDES_FILE = "choices.json"
FORMAT_VERSION = 2
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drawing:
    belt: Belt
    time: str
    has_moved: bool  # the camera, since the polygon before this one
    size: Ruler | None = None  # what this polygon covers, as given after a move


@dataclass(frozen=True)
class CameraOverrides:
    configured_model: str  # its identity
    configured_belt: Belt | None
    configured_size: Ruler | None = None
    drawings: tuple[Drawing, ...] = ()  # the newest last
    releases: tuple[str, ...] = ()  # folders under releases/, the newest last
    stale_fixtures: tuple[str, ...] = ()  # releases fitted before the camera moved

    @property
    def drawn_belt(self) -> Belt | None:
        return self.drawings[-1].belt if self.drawings else None


@dataclass
class _Stored:
    cameras: dict[str, CameraOverrides] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


@dataclass
class _CameraVersion1:
    """It kept only the last polygon, and not whether the camera had moved."""

    configured_model: str
    configured_belt: Belt | None
    drawn_belt: Belt | None = None
    releases: tuple[str, ...] = ()
    stale_fixtures: tuple[str, ...] = ()

    def upgraded(self) -> CameraOverrides:
        drawn = self.drawn_belt
        return CameraOverrides(
            self.configured_model,
            self.configured_belt,
            drawings=(Drawing(drawn, time="", has_moved=True),) if drawn else (),
            releases=self.releases,
            stale_fixtures=self.stale_fixtures,
        )


@dataclass
class _StoredVersion1:
    cameras: dict[str, _CameraVersion1]


def read_overrides(path: Path) -> dict[str, CameraOverrides]:
    text = path.read_bytes()
    try:
        first = parse_stored(_StoredVersion1, text, path, version=1)
    except UserError:  # another version, or damaged: this says which
        return parse_stored(_Stored, text, path, FORMAT_VERSION).cameras
    return {name: own.upgraded() for name, own in first.cameras.items()}


class Overrides:
    def __init__(self, folder: Path, only_reads: bool = False) -> None:
        self.fault = ""
        self._path = folder / OVERRIDES_FILE
        self._lock = threading.RLock()
        self._stored = _Stored()
        try:
            self._load(only_reads)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.fault = (
                f"{OVERRIDES_FILE} is damaged or unreadable, so cameras run the site file's "
                f"models and belts: {cause_of(error)}"
            )
            _log.error("%s", self.fault)

    def reconcile(self, camera: str, model_id: str, belt: Belt | None, size: Ruler | None) -> None:
        """Drops what overrode a model, belt or size that the site file no longer names."""
        own = self._stored.cameras.get(camera, CameraOverrides(model_id, belt))
        if own.configured_model != model_id:
            own = replace(own, configured_model=model_id, releases=())
        if own.configured_belt != belt:
            own = replace(own, configured_belt=belt, drawings=(), stale_fixtures=own.releases)
        if own.configured_size != size:
            unsized = tuple(replace(drawing, size=None) for drawing in own.drawings)
            own = replace(own, configured_size=size, drawings=unsized)
        self.put(camera, own)

    def of(self, camera: str) -> CameraOverrides:
        return self._stored.cameras[camera]

    def put(self, camera: str, own: CameraOverrides) -> None:
        self._stored.cameras[camera] = own

    @property
    def releases_in_use(self) -> set[str]:
        return {release for own in self._stored.cameras.values() for release in own.releases}

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Saves what the block changes, or else takes it all back. Tell the cameras afterwards."""
        with self._lock:
            before = dict(self._stored.cameras)
            try:
                yield
                self.save()
            except BaseException as error:
                self._stored.cameras = before
                if isinstance(error, OSError):
                    raise UserError(f"Nothing was changed: {cause_of(error)}") from error
                raise

    def save(self) -> None:
        with self._lock:
            if self.fault and self._path.exists():  # it could not be moved at the start
                set_aside(self._path)
            self.fault = ""
            write_json(self._path, self._stored)

    def _load(self, only_reads: bool) -> None:
        try:
            self._stored.cameras = read_overrides(self._path)
        except DamagedError:
            if not only_reads:
                set_aside(self._path)
