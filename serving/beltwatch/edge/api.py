"""The HTTP interface. It reads the body itself, so nothing is ever fetched from a URL."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from beltwatch.inference.belt import Belt
from beltwatch.inference.blindness import REMEDIES
from beltwatch.inference.detector import Detector
from beltwatch.inference.errors import UserError
from beltwatch.inference.images import ImageTooLargeError, decode_image
from beltwatch.inference.ruler import Ruler

MAX_BODY_BYTES = 32 * 2**20

# The app's state holds `viewpoint`, a function of the camera's name, and the semaphore `cores`.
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


@routes.post("/detect")
async def detect(request: Request, camera: str | None = None) -> JSONResponse:
    if request.headers.get("content-type", "").startswith("multipart/"):
        return _refusal(415, "Send the image itself as the body: curl --data-binary @frame.jpg")
    too_large = _refusal(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send one frame.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return too_large
    state = request.app.state
    async with state.cores:  # a decoded frame is large: hold no more of them than can be worked on
        return await run_in_threadpool(_answer, state.viewpoint(camera), bytes(body))


def _answer(viewpoint: Viewpoint, body: bytes) -> JSONResponse:
    detector, belt, ruler, thresholds = viewpoint
    try:
        [found] = detector.detect([decode_image(body, "The body")], [belt], thresholds, ruler)
    except UserError as error:
        return _refusal(413 if isinstance(error, ImageTooLargeError) else 400, str(error))
    if found.blind:
        return _refusal(422, f"The camera cannot see: {REMEDIES[found.blind]}", state=found.blind)
    return JSONResponse({"detections": found.to_dicts()} | about(detector))
