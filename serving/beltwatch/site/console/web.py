"""The site's HTTP server: detection, the console and rollouts, behind one guard."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHttpError

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.service import api
from beltwatch.service.access import Guard
from beltwatch.service.admission import Admission
from beltwatch.site.console.belts import belt_routes
from beltwatch.site.console.history import history_routes
from beltwatch.site.console.misses import miss_routes
from beltwatch.site.console.routes import status_routes
from beltwatch.site.console.sessions import session_routes
from beltwatch.site.rollout.rollouts import Rollouts
from beltwatch.site.rollout.routes import release_routes
from beltwatch.site.settings import Http
from beltwatch.site.station import Station

_log = logging.getLogger(__name__)
_CONSOLE = Path(__file__).parent / "static"
_MAX_JSON_BYTES = 2**16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade or a sign-out would leave the old page showing
}


def make_app(station: Station, rollouts: Rollouts, http: Http) -> FastAPI:
    token, install_token = (
        t.get_secret_value() if t else None for t in (http.token, http.install_token)
    )
    app = FastAPI(openapi_url=None)
    app.state.admission = Admission(1)  # the cameras come first

    def viewpoint(name: str | None) -> api.Viewpoint:
        if name is None and len(station.cameras) > 1:
            raise UserError(f"Say whose frame it is: /detect?camera={next(iter(station.cameras))}")
        if name and name not in station.cameras:
            raise UserError(f"camera {unknown_name(name, station.cameras)}")
        camera = station.cameras[name or next(iter(station.cameras))]
        now = camera.snapshot
        return api.Viewpoint(now.model.detector, now.belt, camera.setup.ruler, now.model.thresholds)

    app.state.viewpoint = viewpoint
    for routes in (
        api.routes,
        session_routes(token, has_tls=bool(http.certificate)),
        status_routes(station, rollouts),
        history_routes(station),
        miss_routes(station),
        belt_routes(station, rollouts),
        release_routes(rollouts),
    ):
        app.include_router(routes)
    app.mount("/console", StaticFiles(directory=_CONSOLE))

    @app.get("/")
    def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    @app.get("/livez")
    @app.get("/readyz")
    def alive() -> None:
        """Says only that the process answers. /api/status says whether its cameras see."""

    @app.middleware("http")
    async def limits(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        length = int(request.headers.get("content-length", 0))
        is_large = length > _MAX_JSON_BYTES or "transfer-encoding" in request.headers
        if is_large and request.scope["path"] not in ("/detect", "/releases"):
            return JSONResponse({"error": "Send at most 64 KiB, with a Content-Length."}, 413)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    app.add_middleware(Guard, token, install_token, _CONSOLE / "login.html")
    for kind in (
        UserError,
        AnyHttpError,
        RequestValidationError,
        OSError,
        sqlite3.OperationalError,
    ):
        app.add_exception_handler(kind, _as_json)
    return app


def _as_json(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, AnyHttpError):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return JSONResponse({"error": "; ".join(faults)}, 422)
    if isinstance(error, UserError):
        return JSONResponse({"error": str(error)}, 400)
    _log.error("A request failed: %s", str(error), exc_info=error)
    return JSONResponse({"error": str(error)}, 503)
