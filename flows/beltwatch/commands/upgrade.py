"""`beltwatch upgrade`."""

import time

from beltwatch.config.workspace import Workspace
from beltwatch.stages.graph.files import GRAPH, ignore_outputs


def upgrade() -> None:
    home = Workspace.find().home
    graph = home / "dvc.yaml"
    current = GRAPH.read_bytes()
    ignore_outputs(home)
    if graph.read_bytes() == current:
        print("dvc.yaml is up to date.")
        return
    kept = graph.rename(home / f"dvc.yaml.before-{time.strftime('%Y%m%d-%H%M%S')}")
    graph.write_bytes(current)
    print(f"dvc.yaml is new. If you had edited it, copy your changes from {kept.name}.")
