"""The HTTP interface. It reads the body itself, so nothing is ever fetched from a URL."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from beltwatch.inference.belt import Belt
from beltwatch.inference.blindness import REMEDIES
from beltwatch.inference.detector import Detector
from beltwatch.inference.errors import UserError
from beltwatch.inference.images import ImageTooLargeError, decode_image
from beltwatch.inference.ruler import Ruler

MAX_BODY_BYTES = 32 * 2**20

app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the internet


def _refusal(status: int, message: str, **more: str) -> JSONResponse:
    return JSONResponse({"error": message, **more}, status)


def _about(detector: Detector) -> dict[str, Any]:
    return {"model": detector.manifest.model_id, "verdict": detector.manifest.verdict.status}


@app.get("/")
def describe(request: Request) -> dict[str, Any]:
    """Stands in for BentoML's own page, which loads a tag manager."""
    detector: Detector = request.app.state.detector
    return _about(detector) | {
        "thresholds": detector.manifest.thresholds,
        "usage": "POST an image as the body of /detect. See also /livez, /readyz and /metrics.",
    }


@app.post("/detect")
async def detect(request: Request) -> JSONResponse:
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
        return await run_in_threadpool(
            _answer, state.detector, state.belt, state.ruler, bytes(body)
        )


def _answer(
    detector: Detector, belt: Belt | None, ruler: Ruler | None, body: bytes
) -> JSONResponse:
    try:
        [found] = detector.detect([decode_image(body, "The body")], [belt], ruler=ruler)
    except UserError as error:
        return _refusal(413 if isinstance(error, ImageTooLargeError) else 400, str(error))
    if found.blind:
        return _refusal(422, f"The camera cannot see: {REMEDIES[found.blind]}", state=found.blind)
    return JSONResponse({"detections": found.to_dicts()} | _about(detector))
