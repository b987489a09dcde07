"""Events as MQTT messages, at QoS 1."""

import contextlib
import json
import logging
import threading

from beltwatch.site.events import Event, StatusEvent
from beltwatch.site.outputs import broker
from beltwatch.site.outputs.courier import NotDeliveredError, Output, RejectedError
from beltwatch.site.settings import Mqtt

_log = logging.getLogger(__name__)


class MqttOutput(Output):
    """Only the status is retained: the will replaces it, so no stale `ok` outlives the process."""

    name, status_seconds = "mqtt", 2

    def __init__(self, settings: Mqtt, site: str) -> None:
        self._settings = settings
        self._topic = settings.topic or f"beltwatch/{site}"
        offline = json.dumps({"type": "status", "site": site, "online": False, "healthy": False})
        self._will = broker.Message(f"{self._topic}/status", offline, retain=True)
        self._client_id = broker.new_client_id()
        self._session: broker.Session | None = None
        self._hung_up_on = ""  # the id of an event
        self._closing = threading.Lock()

    def send(self, event: Event) -> None:
        topic = "/".join(filter(None, [self._topic, event.camera, event.type]))
        message = broker.Message(topic, event.to_json(), retain=isinstance(event, StatusEvent))
        session = self._open_session()
        try:
            with self._closing:
                session.publish(message)
        except broker.HungUpError:
            # A broker may refuse in this way: a message that is too large, or in 3.1.1 a topic.
            if self._hung_up_on == event.id:
                raise RejectedError(f"the broker hangs up on {topic}") from None
            self._hung_up_on = event.id
            raise

    def close(self) -> None:
        """A clean goodbye cancels the will, so it is sent here."""
        self._closing.acquire()  # for good: no later status may undo it
        if self._session and self._session.is_open:
            with contextlib.suppress(NotDeliveredError):
                self._session.publish(self._will)
                self._session.close()

    def _open_session(self) -> broker.Session:
        if not (self._session and self._session.is_open):
            self._session = broker.connect(self._settings, self._client_id, self._will)
            if not self._session.reports_refusals:
                _log.warning(broker.BLIND_TO_REFUSALS)
        return self._session
