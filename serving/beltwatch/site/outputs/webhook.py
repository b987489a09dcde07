"""Events as HTTP POSTs."""

import hashlib
import ssl

import httpx

from beltwatch.site.events import Event
from beltwatch.site.outputs.courier import NotDeliveredError, Output, RejectedError
from beltwatch.site.settings import Webhook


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
            raise NotDeliveredError(type(error).__name__) from error
        if not answer.is_success:
            about_event = answer.status_code in (400, 409, 413, 422)
            raise (RejectedError if about_event else NotDeliveredError)(
                f"HTTP {answer.status_code}"
            )
