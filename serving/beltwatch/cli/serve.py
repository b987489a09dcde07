"""`beltwatch serve`."""

import os
import sys
from pathlib import Path

from beltwatch.cli.arguments import bundle_folder
from beltwatch.common.errors import UserError
from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.ruler import Ruler
from beltwatch.service.access import SHORTEST_TOKEN, is_loopback
from beltwatch.service.connections import listen


def serve(
    model: str,
    belt: Path | None,
    belt_width: float | None,
    belt_length: float | None,
    port: int,
    host: str,
    provider: str,
) -> None:
    if not is_loopback(host) and len(os.environ.get("BELTWATCH_TOKEN", "")) < SHORTEST_TOKEN:
        raise UserError(
            f"listening on {host} needs a token. Set BELTWATCH_TOKEN to {SHORTEST_TOKEN} or more "
            "characters, and send it as `Authorization: Bearer TOKEN`."
        )
    # BentoML restarts a worker that fails to load, for ever: find what is wrong before it starts.
    bundle = bundle_folder(model)
    own = Detector(bundle, provider=provider).belt
    polygon = read_belt(belt) if belt else own
    os.environ["BELTWATCH_MODEL"] = str(bundle.resolve())
    os.environ["BELTWATCH_PROVIDER"] = provider
    if belt:
        os.environ["BELTWATCH_BELT"] = str(belt.resolve())
    if ruler := Ruler.given(belt_width, belt_length):
        if polygon and polygon.size:
            ruler.matrix(polygon.polygon(polygon.size), polygon.size)
        os.environ["BELTWATCH_BELT_WIDTH"] = str(belt_width)
        os.environ["BELTWATCH_BELT_LENGTH"] = str(belt_length or 0)
    listen(host, port, "--port").close()
    print(f"Serving {model} at http://{host}:{port}/detect", flush=True)
    os.chdir(Path(__file__).parents[2])  # BentoML wants the service under its working directory
    arguments = ["serve", "beltwatch.service.bento:Beltwatch", "--host", host, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "bentoml", *arguments])
