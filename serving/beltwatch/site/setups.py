"""Which model and belt a camera should run: the site file's, or what overrides them."""

import logging
from dataclasses import replace
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, read_belt
from beltwatch.inference.ruler import Ruler
from beltwatch.site.models import Model, check_class_names, load_model
from beltwatch.site.settings import CameraSettings
from beltwatch.site.storage.overrides import CameraOverrides, Drawing, Overrides
from beltwatch.vision.geometry import UNIT_SQUARE, Size, is_same_shape

CONFIGURED = ""  # in place of a release: the site file's own bundle
_log = logging.getLogger(__name__)


def fits(belt: Belt, size: Size) -> bool:
    return is_same_shape(size, belt.size or size)


def _last_move(own: CameraOverrides) -> Drawing | None:
    return next((drawing for drawing in reversed(own.drawings) if drawing.has_moved), None)


def _ruler_of(own: CameraOverrides) -> Ruler | None:
    """A size stays with the polygon that it was given for, until the camera moves."""
    if not (own.configured_size and own.drawings):
        return own.configured_size
    if move := _last_move(own):
        return replace(move.size or own.configured_size, measured_on=move.belt)
    size = own.drawings[0].belt.size
    assert size
    measured_on = own.configured_belt or Belt.of(UNIT_SQUARE * size, size)
    return replace(own.configured_size, measured_on=measured_on)


class Setup:
    """Used by the console and rollouts, which then hand the running camera the result."""

    def __init__(
        self, name: str, settings: CameraSettings, site_folder: Path, overrides: Overrides
    ) -> None:
        self.name = name
        self.settings = settings
        self.site_folder = site_folder
        self._overrides = overrides
        assert settings.model
        self.configured_bundle = settings.model
        configured = load_model(settings.model, settings)
        check_class_names(configured, name, settings, site_folder)
        detector = configured.detector
        belt = read_belt(settings.belt) if settings.belt else detector.belt
        size = Ruler.given(settings.belt_width_mm, settings.belt_length_mm)
        overrides.reconcile(name, detector.manifest.identity, belt, size)
        if self.belt:
            self._check(self.belt, self.ruler)
        if self.size_is_doubtful:
            _log.warning(
                "Camera %s: its millimetres may be wrong, since its belt was drawn without a "
                "size. Give the size under Draw belt in the console.",
                name,
            )

    @property
    def overrides(self) -> CameraOverrides:
        return self._overrides.of(self.name)

    @property
    def belt(self) -> Belt | None:
        return self.overrides.drawn_belt or self.overrides.configured_belt

    @property
    def belts(self) -> list[Belt]:
        """Every polygon since the site file's, the present one last."""
        own = self.overrides
        drawn = [drawing.belt for drawing in own.drawings]
        return [own.configured_belt, *drawn] if own.configured_belt else drawn

    def belt_at(self, time: str, size: Size) -> Belt | None:
        """The last polygon drawn for the camera as it stood at that time."""
        belt = self.overrides.configured_belt
        for drawing in self.overrides.drawings:
            if drawing.has_moved and drawing.time > time:
                break
            belt = drawing.belt
        return belt if belt and fits(belt, size) else None

    @property
    def ruler(self) -> Ruler | None:
        return _ruler_of(self.overrides)

    @property
    def size_is_doubtful(self) -> bool:
        """The site file's size is laid on a polygon that it may not have been measured for."""
        move = _last_move(self.overrides)
        return bool(self.overrides.configured_size and move and not move.size)

    def release_folder(self, release: str) -> Path:
        return self.site_folder / "releases" / release

    def model_of(self, release: str) -> Model:
        folder = self.configured_bundle if release == CONFIGURED else self.release_folder(release)
        uses_fixtures = release not in self.overrides.stale_fixtures
        return load_model(folder, self.settings, uses_fixtures)

    def newest_whole_model(self) -> Model:
        """Forgets the releases that no longer load."""
        while releases := self.overrides.releases:
            try:
                return self.model_of(releases[-1])
            except UserError as error:
                self.set_releases(releases[:-1])
                _log.warning("camera %s goes back one model: %s", self.name, error)
        return self.model_of(CONFIGURED)

    # These last until a restart, unless `Overrides.save` follows.

    def set_releases(self, releases: tuple[str, ...]) -> None:
        self._overrides.put(self.name, replace(self.overrides, releases=releases))

    def add_drawing(self, drawing: Drawing) -> None:
        own = self.overrides
        if drawing.has_moved and own.configured_size and not drawing.size:
            raise UserError("The camera has moved, so give the width that the new polygon covers.")
        own = replace(own, drawings=(*own.drawings, drawing))
        if drawing.has_moved:  # so its commissioned fixtures are no longer where they were
            own = replace(own, stale_fixtures=(CONFIGURED, *own.releases))
        self._check(drawing.belt, _ruler_of(own))
        self._overrides.put(self.name, own)

    def trust_fixtures_of(self, release: str) -> None:
        stale = tuple(other for other in self.overrides.stale_fixtures if other != release)
        self._overrides.put(self.name, replace(self.overrides, stale_fixtures=stale))

    def _check(self, belt: Belt, ruler: Ruler | None) -> None:
        if belt.size is None:
            return
        try:
            polygon = belt.polygon(belt.size)
            if ruler:
                ruler.matrix(polygon, belt.size, belt.direction)
        except UserError as error:
            raise UserError(f"camera {self.name}: {error}") from None
