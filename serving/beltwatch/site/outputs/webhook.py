"""Events as HTTP POSTs."""

import hashlib
import ssl
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx

from beltwatch.site.events import Event
from beltwatch.site.outputs.courier import NotDeliveredError, Output, RejectedError
from beltwatch.site.settings import Webhook

LONGEST_ASKED_SECONDS = 3600  # a slip at the receiver must not silence a site for days
# No other event would fare better. Any other error may come from this one, a 500 included.
_ABOUT_THE_RECEIVER = (401, 404, 405, 407, 408, 410, 429, 502, 503, 504)


class WebhookOutput(Output):
    status_seconds = 30

    def __init__(self, settings: Webhook) -> None:
        self._url = settings.url.get_secret_value()
        self.name = (
            f"webhook {hashlib.sha256(self._url.encode()).hexdigest()[:6]}"  # URLs hold keys
        )
        token = settings.token and settings.token.get_secret_value()
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=ssl.create_default_context(cafile=settings.ca),
            timeout=5,
            trust_env=False,
        )

    def send(self, event: Event) -> None:
        try:
            answer = self._client.post(
                self._url, json=event.to_dict(), headers={"Idempotency-Key": event.id}
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Its own words may hold the address.
            raise NotDeliveredError(
                f"the receiver cannot be reached ({type(error).__name__})"
            ) from error
        if not answer.is_success:
            is_about_event = answer.is_error and answer.status_code not in _ABOUT_THE_RECEIVER
            failure = RejectedError if is_about_event else NotDeliveredError
            raise failure(f"HTTP {answer.status_code}", asked_pause(answer.headers))


def asked_pause(headers: httpx.Headers) -> float:
    """`Retry-After` holds seconds or a date, and the date is by the receiver's clock."""
    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return min(float(asked), LONGEST_ASKED_SECONDS)
    until = _unix_time(asked)
    if until is None:
        return 0
    now = _unix_time(headers.get("Date", "")) or time.time()
    return min(max(until - now, 0), LONGEST_ASKED_SECONDS)


def _unix_time(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
