"""The BentoML service: a thin shell around `api`."""

from typing import Any

import bentoml
import uvicorn
from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from beltwatch.common.parallel import WORKERS
from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.ruler import Ruler
from beltwatch.service import api
from beltwatch.service.access import Guard
from beltwatch.service.admission import Admission
from beltwatch.service.environment import ServiceSettings
from beltwatch.service.http_server import HttpServer

_settings = ServiceSettings()

# BentoML has no setting for its server. Its worker loads this module, and then asks for this name.
if bentoml.server_context.worker_index:
    uvicorn.Server = HttpServer  # type: ignore[misc]

app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the internet
app.include_router(api.routes)


@app.get("/")
def describe() -> dict[str, Any]:
    """Stands in for BentoML's own page, which loads a tag manager."""
    detector: Detector = app.state.viewpoint(None).detector
    return api.about(detector) | {
        "thresholds": detector.manifest.thresholds,
        "usage": "POST an image as the body of /detect. See also /livez, /readyz and /metrics.",
    }


def shortcut(app: ASGIApp, inner: FastAPI) -> ASGIApp:
    """Takes a frame past two routers and their middleware."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        is_frame = (scope.get("method"), scope.get("path")) == ("POST", "/detect")
        target = await api.detect(Request(scope | {"app": inner}, receive)) if is_frame else app  # type: ignore[operator]
        await target(scope, receive, send)

    return answer


@bentoml.service(
    name="beltwatch",
    http={"host": "127.0.0.1"},
    traffic={"timeout": 60},
    tracing={"excluded_urls": "/detect"},  # spans that go nowhere take a tenth of a request's time
    logging={"access": {"enabled": False}},
)
@bentoml.asgi_app(app)
class Beltwatch:
    def __init__(self) -> None:
        detector = Detector(_settings.model, threads=1, provider=_settings.provider)
        polygon = read_belt(_settings.belt) if _settings.belt else None
        ruler = Ruler.given(_settings.belt_width, _settings.belt_length)
        viewpoint = api.Viewpoint(detector, polygon, ruler)
        app.state.viewpoint = lambda _: viewpoint
        app.state.admission = Admission(WORKERS)


Beltwatch.add_asgi_middleware(Guard, token=_settings.token)  # type: ignore[attr-defined]
Beltwatch.add_asgi_middleware(shortcut, inner=app)  # type: ignore[attr-defined]
