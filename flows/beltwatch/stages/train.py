"""The stage that trains one candidate."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

from beltwatch.augment.samples import Samples
from beltwatch.common.files import write_json
from beltwatch.config.workspace import Work, Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.data.sets import read_set
from beltwatch.detectors.cost import peak_memory
from beltwatch.detectors.families import family
from beltwatch.detectors.job import Job
from beltwatch.evaluation.records import Training
from beltwatch.stages.graph.cache_keys import code_hash, start_weights_hash
from beltwatch.tracking.epochs import EpochLog
from beltwatch.tracking.runs import Runs


def train(workspace: Workspace, name: str) -> None:
    work = workspace.work(name)
    train_set = read_set(workspace, "train")
    val_set = read_set(workspace, "val")
    train_on(workspace, name, name, train_set, val_set, np.load(work.plan), work)


def train_on(
    workspace: Workspace,
    name: str,
    run_name: str,
    train_set: FrameSet,
    val_set: FrameSet,
    plan: np.ndarray,
    work: Work,
) -> Path:
    """Returns the checkpoint folder."""
    candidate = workspace.params.candidate(name)
    data_hash = _hash(train_set, val_set)
    code = code_hash(f"train-{candidate.detector}")
    recipe = _hash(run_name, candidate, data_hash, code, start_weights_hash(workspace, candidate))
    checkpoints = workspace.checkpoints(name, recipe)
    checkpoints.mkdir(parents=True, exist_ok=True)
    work.trained.mkdir(parents=True, exist_ok=True)

    params = asdict(candidate)
    params["data_hash"] = data_hash
    params["train_cameras"] = ", ".join(train_set.cameras)
    samples = Samples(train_set, workspace.cameras, candidate.view, candidate.augment)
    validation = Samples(val_set, workspace.cameras, candidate.view, candidate.augment)
    trainer = family(candidate)
    with EpochLog(Runs(workspace), run_name, recipe, params, checkpoints / "history.json") as log:
        trainer.train(Job(run_name, samples, plan, validation, checkpoints, log.add), work.weights)
        write_json(work.training, Training(recipe, params, log.run_id, log.history, *peak_memory()))
    return checkpoints


def _hash(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]
