"""`beltwatch worker`."""

import os
import signal
from pathlib import Path

from beltwatch.processes.clones import WORKER_FOLDER
from beltwatch.processes.prefect_server import START_WORKER, WORKER_SETTINGS, api_of, check_prefect
from beltwatch.processes.programs import environment


def worker(prefect_url: str, pool: str) -> None:
    """In the foreground. Its clones go in the current folder."""
    check_prefect(prefect_url)
    own = {"PREFECT_API_URL": api_of(prefect_url), WORKER_FOLDER: str(Path.cwd())}
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvpe("prefect", [*START_WORKER, pool], WORKER_SETTINGS | environment(**own))
