"""The HTTP interface. It reads the body itself, so nothing is ever fetched from a URL."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from beltwatch.common.errors import UserError
from beltwatch.inference.belt import Belt
from beltwatch.inference.blindness import REMEDIES
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import ImageTooLargeError
from beltwatch.inference.ruler import Ruler
from beltwatch.service.admission import RefusedError

# The app's state holds `viewpoint`, a function of the camera's name, and an `admission`.
routes = APIRouter()


class Viewpoint(NamedTuple):
    detector: Detector
    belt: Belt | None
    ruler: Ruler | None
    thresholds: Mapping[str, float] | None = None


def _refusal(status: int, message: str, **more: str) -> JSONResponse:
    return JSONResponse({"error": message, **more}, status)


def about(detector: Detector) -> dict[str, Any]:
    return {"model": detector.manifest.model_id, "verdict": detector.manifest.verdict.status}


async def detect(request: Request) -> Response:
    if request.headers.get("content-type", "").startswith("multipart/"):
        return _refusal(415, "Send the image itself as the body: curl --data-binary @frame.jpg")
    state, camera = request.app.state, request.query_params.get("camera")
    try:
        async with state.admission.body_of(request) as body:
            return await state.admission.run(partial(_answer, state.viewpoint(camera), body))
    except RefusedError as error:
        answer = _refusal(error.status, str(error))
        if error.status in (429, 503):
            answer.headers["Retry-After"] = "1"
        return answer
    except ClientDisconnect:
        return _refusal(400, "The body was cut short.")


routes.add_route("/detect", detect, ["POST"])  # a plain route has less to do than FastAPI's own


def _answer(viewpoint: Viewpoint, body: bytes) -> JSONResponse:
    detector, belt, ruler, thresholds = viewpoint
    try:
        found = detector.detect_file(body, "The body", belt, thresholds, ruler)
    except UserError as error:
        return _refusal(413 if isinstance(error, ImageTooLargeError) else 400, str(error))
    if found.blind:
        return _refusal(422, f"The camera cannot see: {REMEDIES[found.blind]}", state=found.blind)
    return JSONResponse({"detections": found.to_dicts()} | about(detector))
