"""MQTT, at QoS 1."""

import json
import threading
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from beltwatch.site.events import Event, StatusEvent
from beltwatch.site.outputs.courier import NotDeliveredError, Output
from beltwatch.site.settings import Mqtt

_KEEPALIVE_SECONDS = 5


class MqttOutput(Output):
    """Only the status is retained: the will replaces it, so no stale `ok` outlives the process."""

    name, status_seconds = "mqtt", 2

    def __init__(self, settings: Mqtt, site: str) -> None:
        self.topic = settings.topic or f"beltwatch/{site}"
        self._will = json.dumps({"type": "status", "site": site, "online": False, "healthy": False})
        self._fault, self._closing = "not connected", threading.Lock()
        self.client = client = Client(CallbackAPIVersion.VERSION2, f"beltwatch-{uuid4().hex[:12]}")
        client.will_set(f"{self.topic}/status", self._will, qos=1, retain=True)
        if settings.username:
            password = settings.password and settings.password.get_secret_value()
            client.username_pw_set(settings.username, password or None)
        if uses_tls := settings.tls or settings.ca:
            client.tls_set(str(settings.ca) if settings.ca else None)
        client.on_connect = lambda _, __, ___, reason, ____: setattr(
            self, "_fault", str(reason) if reason.is_failure else "not connected"
        )
        client.reconnect_delay_set(1, 2)
        port = settings.port or (8883 if uses_tls else 1883)
        client.connect_async(settings.host, port, _KEEPALIVE_SECONDS)
        client.loop_start()

    def send(self, event: Event) -> None:
        topic = "/".join(filter(None, [self.topic, event.camera, event.type]))
        with self._closing:
            self._publish(topic, event.to_json(), retain=isinstance(event, StatusEvent))

    def close(self) -> None:
        """A clean goodbye cancels the will, so it is sent here."""
        self._closing.acquire()  # for good: no later status may undo it
        try:
            self._publish(f"{self.topic}/status", self._will, retain=True)
        except NotDeliveredError:
            return
        self.client.disconnect()

    def _publish(self, topic: str, payload: str, retain: bool) -> None:
        if not self.client.is_connected():  # paho would queue it in memory, once for each try
            raise NotDeliveredError(self._fault)
        sent: MQTTMessageInfo = self.client.publish(topic, payload, qos=1, retain=retain)
        if not sent.rc:
            sent.wait_for_publish(_KEEPALIVE_SECONDS)
        if sent.rc or not sent.is_published():
            raise NotDeliveredError("the broker does not answer")
