"""Each camera's state as the site has last announced it."""

import logging

from beltwatch.monitoring.health import OFFLINE
from beltwatch.site.events import Health, HealthEvent
from beltwatch.site.findings import FoundState
from beltwatch.site.models import Model

_log = logging.getLogger(__name__)


class States:
    def __init__(self) -> None:
        self._announced: dict[str, FoundState] = {}

    def update(self, found: FoundState, model: Model) -> HealthEvent | None:
        """Returns an event if the state has changed."""
        before = self._announced.get(found.camera)
        if before and before.state == found.state:
            if found.reason and found.reason != before.reason:  # such as why it cannot reconnect
                self._announced[found.camera] = found
                _log.info("Camera %s is still %s. %s", found.camera, found.state, found.reason)
            return None
        self._announced[found.camera] = found
        health = self.health_of(found.camera, model)
        _log.info("Camera %s is %s. %s", found.camera, health.state, health.reason)
        seconds = None if found.source_seconds is None else round(found.source_seconds, 3)
        return HealthEvent(camera=found.camera, source_seconds=seconds, **dict(health))

    def health_of(self, camera: str, model: Model) -> Health:
        armed = not model.disarmed
        found = self._announced.get(camera)
        if found is None:
            return Health(state="offline", healthy=False, armed=armed, reason="starting.")
        usual = OFFLINE.reason if found.state == "offline" else model.disarmed
        return Health(
            state=found.state,
            healthy=found.state == "ok" and armed,
            armed=armed,
            reason=found.reason or usual or "",
        )
