"""Which model and belt a camera should run: the site file's, or what overrides them."""

import logging
from dataclasses import replace
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt, read_belt
from beltwatch.inference.ruler import Ruler
from beltwatch.site.models import Model, load_model
from beltwatch.site.settings import CameraSettings
from beltwatch.site.storage.overrides import CameraOverrides, Overrides

CONFIGURED = ""  # in place of a release: the site file's own bundle
_log = logging.getLogger(__name__)


class Setup:
    """Used by the console and rollouts, which then hand the running camera the result."""

    def __init__(
        self, name: str, settings: CameraSettings, site_folder: Path, overrides: Overrides
    ) -> None:
        self.name = name
        self.settings = settings
        self.site_folder = site_folder
        self.ruler = Ruler.given(settings.belt_width_mm, settings.belt_length_mm)
        self._overrides = overrides
        assert settings.model
        self.configured_bundle = settings.model
        detector = load_model(settings.model, name, settings).detector
        belt = read_belt(settings.belt) if settings.belt else detector.belt
        overrides.reconcile(name, detector.manifest.identity, belt)
        if self.belt:
            self._check(self.belt)

    @property
    def overrides(self) -> CameraOverrides:
        return self._overrides.of(self.name)

    @property
    def belt(self) -> Belt | None:
        return self.overrides.drawn_belt or self.overrides.configured_belt

    def release_folder(self, release: str) -> Path:
        return self.site_folder / "releases" / release

    def model_of(self, release: str) -> Model:
        folder = self.configured_bundle if release == CONFIGURED else self.release_folder(release)
        uses_fixtures = release not in self.overrides.stale_fixtures
        return load_model(folder, self.name, self.settings, uses_fixtures)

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

    def set_drawn_belt(self, belt: Belt) -> None:
        """The camera may have moved, so its commissioned fixtures no longer count."""
        self._check(belt)
        stale = (CONFIGURED, *self.overrides.releases)
        drawn = replace(self.overrides, drawn_belt=belt, stale_fixtures=stale)
        self._overrides.put(self.name, drawn)

    def trust_fixtures_of(self, release: str) -> None:
        stale = tuple(other for other in self.overrides.stale_fixtures if other != release)
        self._overrides.put(self.name, replace(self.overrides, stale_fixtures=stale))

    def _check(self, belt: Belt) -> None:
        if belt.size is None:
            return
        try:
            polygon = belt.polygon(belt.size)
            if self.ruler:
                self.ruler.matrix(polygon, belt.size)
        except UserError as error:
            raise UserError(f"camera {self.name}: {error}") from None
