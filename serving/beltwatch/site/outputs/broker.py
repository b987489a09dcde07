"""One connection to an MQTT broker, in the newest version that the broker speaks."""

import contextlib
import ssl
import time
from queue import Empty, SimpleQueue
from typing import NamedTuple
from uuid import uuid4

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from beltwatch.site.outputs.courier import NotDeliveredError, RejectedError
from beltwatch.site.settings import Mqtt

BLIND_TO_REFUSALS = (
    "The broker speaks only MQTT 3.1.1, which also confirms what its access rules throw away. "
    "Check with a subscriber that events arrive."
)
_PATIENCE_SECONDS = 5
_PROMPT_SECONDS = 1  # some old brokers never answer version 5, and alarms wait meanwhile


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool


class HungUpError(NotDeliveredError):
    """The broker went away, or this is how it refuses."""


class _NotUnderstoodError(NotDeliveredError):
    """It may speak another version."""


def port_of(settings: Mqtt) -> int:
    return settings.port or (8883 if settings.tls or settings.ca else 1883)


def new_client_id() -> str:
    return f"beltwatch-{uuid4().hex[:12]}"


class Session:
    """It never reconnects: paho would first repeat the very message that ended the connection."""

    def __init__(
        self,
        settings: Mqtt,
        client_id: str,
        will: Message | None,
        version: MQTTProtocolVersion,
        patience: float,
    ) -> None:
        self.reports_refusals = version == MQTTProtocolVersion.MQTTv5
        self._answers = SimpleQueue[ReasonCode | None]()  # None is the connection's end
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False
        )
        # Not through `self`: paho frees its files only when nothing refers to the client.
        answer = self._answers.put
        client.on_connect = lambda _client, _data, _flags, reason, _more: answer(reason)
        client.on_publish = lambda _client, _data, _number, reason, _more: answer(reason)
        client.on_disconnect = lambda *_: answer(None)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        if settings.username:
            password = settings.password and settings.password.get_secret_value()
            client.username_pw_set(settings.username, password or None)
        self._open(settings, patience)

    @property
    def is_open(self) -> bool:
        return self._client.is_connected() and self._answers.empty()

    def publish(self, message: Message) -> None:
        self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
        reason = self._answer(_PATIENCE_SECONDS)
        if reason.is_failure:
            raise RejectedError(f"the broker refuses {message.topic}: {reason}")

    def close(self) -> None:
        """This cancels the will."""
        self._client.disconnect()
        self._client.loop_stop()

    def _open(self, settings: Mqtt, patience: float) -> None:
        try:
            if settings.tls or settings.ca:
                self._client.tls_set(str(settings.ca) if settings.ca else None)
            self._client.connect(settings.host, port_of(settings), _PATIENCE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            raise NotDeliveredError("the broker's certificate is not trusted") from error
        except ssl.SSLError as error:
            raise NotDeliveredError("TLS with the broker failed") from error
        except OSError as error:
            raise NotDeliveredError("not connected") from error
        self._client.loop_start()
        try:
            reason = self._answer(patience)
        except NotDeliveredError as error:
            raise _NotUnderstoodError(str(error)) from None
        if reason == "Unsupported protocol version":
            raise _NotUnderstoodError(str(reason))
        if reason.is_failure:
            raise NotDeliveredError(str(reason))

    def _answer(self, patience: float) -> ReasonCode:
        try:
            reason = self._answers.get(timeout=patience)
        except Empty:
            self._client.disconnect()  # a late answer must not confirm the next message
            raise NotDeliveredError("the broker does not answer") from None
        if reason is None:
            self._client.disconnect()
            raise HungUpError("the broker hangs up")
        return reason


def connect(settings: Mqtt, client_id: str, will: Message | None = None) -> Session:
    new, old = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
    with contextlib.suppress(_NotUnderstoodError):
        return Session(settings, client_id, will, new, _PROMPT_SECONDS)
    began = time.monotonic()
    try:
        Session(settings, client_id, None, old, _PATIENCE_SECONDS).close()
    except _NotUnderstoodError:
        return Session(settings, client_id, will, new, _PATIENCE_SECONDS)
    # Now the broker is known to be up, and how slow. One that was starting or busy is not old.
    patience = _PROMPT_SECONDS + 3 * (time.monotonic() - began)
    with contextlib.suppress(_NotUnderstoodError):
        return Session(settings, client_id, will, new, patience)
    return Session(settings, client_id, will, old, _PATIENCE_SECONDS)
