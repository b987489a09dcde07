"""`beltwatch serve`."""

import os
import socket
import sys
from pathlib import Path

from beltwatch.cli.arguments import bundle_folder
from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.errors import UserError


def serve(model: str, belt: Path | None, port: int, host: str) -> None:
    # BentoML restarts a worker that fails to load, for ever: find what is wrong before it starts.
    bundle = bundle_folder(model)
    Detector(bundle)
    os.environ["BELTWATCH_MODEL"] = str(bundle.resolve())
    if belt:
        read_belt(belt)
        os.environ["BELTWATCH_BELT"] = str(belt.resolve())
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise UserError(f"cannot listen on {host}:{port}: {error}. Try another --port.") from None
    print(f"Serving {model} at http://{host}:{port}/detect", flush=True)
    os.chdir(Path(__file__).parents[2])  # BentoML wants the service under its working directory
    arguments = ["serve", "beltwatch.edge.service:Beltwatch", "--host", host, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "bentoml", *arguments])
