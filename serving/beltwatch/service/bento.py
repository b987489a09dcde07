"""The BentoML service: a thin shell around `api`."""

import os
from pathlib import Path
from typing import Any

import bentoml
from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from beltwatch.common.parallel import WORKERS
from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.ruler import Ruler
from beltwatch.service import api
from beltwatch.service.access import Guard
from beltwatch.service.admission import Admission

_PACKAGED_BUNDLE = Path(__file__).parents[2] / "bundle"  # where a Bento keeps it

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
        belt = os.environ.get("BELTWATCH_BELT")
        bundle = Path(os.environ.get("BELTWATCH_MODEL", _PACKAGED_BUNDLE))
        sizes = (float(os.environ.get(f"BELTWATCH_BELT_{side}", 0)) for side in ("WIDTH", "LENGTH"))
        polygon = read_belt(Path(belt)) if belt else None
        detector = Detector(bundle, threads=1, provider=os.environ.get("BELTWATCH_PROVIDER", "cpu"))
        viewpoint = api.Viewpoint(detector, polygon, Ruler.given(*sizes))
        app.state.viewpoint = lambda _: viewpoint
        app.state.admission = Admission(WORKERS)


Beltwatch.add_asgi_middleware(Guard, token=os.environ.get("BELTWATCH_TOKEN"))  # type: ignore[attr-defined]
Beltwatch.add_asgi_middleware(shortcut, inner=app)  # type: ignore[attr-defined]
