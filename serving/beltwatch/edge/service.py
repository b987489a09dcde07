"""The BentoML service: a thin shell around `api`."""

import asyncio
import os
from pathlib import Path

import bentoml

from beltwatch.edge.api import app
from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.parallel import WORKERS
from beltwatch.inference.ruler import Ruler

_PACKAGED_BUNDLE = Path(__file__).parents[2] / "bundle"  # where a Bento keeps it


@bentoml.service(
    name="beltwatch",
    http={"host": "127.0.0.1"},
    traffic={"timeout": 60},
    logging={"access": {"enabled": False}},
)
@bentoml.asgi_app(app)
class Beltwatch:
    def __init__(self) -> None:
        belt = os.environ.get("BELTWATCH_BELT")
        bundle = Path(os.environ.get("BELTWATCH_MODEL", _PACKAGED_BUNDLE))
        app.state.detector = Detector(bundle, threads=1)
        app.state.belt = read_belt(Path(belt)) if belt else None
        sizes = (float(os.environ.get(f"BELTWATCH_BELT_{side}", 0)) for side in ("WIDTH", "LENGTH"))
        app.state.ruler = Ruler.given(*sizes)
        app.state.cores = asyncio.Semaphore(WORKERS)
