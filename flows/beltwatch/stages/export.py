"""The stage that turns a candidate's weights into a bundle, and describes its network."""

import shutil

import numpy as np

from beltwatch.common.files import read_json, write_json
from beltwatch.common.sampling import spread
from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import read_set
from beltwatch.detectors.cost import gflops, parameter_count
from beltwatch.detectors.heat import heat_maps
from beltwatch.evaluation.records import NetworkSummary, Training
from beltwatch.inference.bundle import (
    MODEL_FILE,
)
from beltwatch.inference.images import data_url
from beltwatch.packaging.bundles import export_bundle

_HEAT_PICTURES = 4


def export(workspace: Workspace, name: str) -> None:
    work = workspace.work(name)
    train_set = read_set(workspace, "train")
    val_set = read_set(workspace, "val")
    network, pictures = export_bundle(workspace, name, train_set, val_set, work)
    heat = heat_maps(network, np.stack(spread(list(pictures), _HEAT_PICTURES)))
    summary = NetworkSummary(
        parameters=parameter_count(network),
        gflops=gflops(network, workspace.params.candidate(name).view),
        size_mb=round((work.bundle / MODEL_FILE).stat().st_size / 1e6, 1),
        heat={title: data_url(np.hstack(row)) for title, row in heat.items()},
    )
    write_json(work.network_summary, summary)
    # Only now: had DVC been stopped before it stored the weights, these would restore them.
    recipe = read_json(Training, work.training).recipe
    shutil.rmtree(workspace.checkpoints(name, recipe), ignore_errors=True)
