"""The stages that need torch: train, export, and the same again with each camera left out."""

import contextlib
import hashlib
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.common.errors import UserError
from beltwatch.common.files import read_json, write_json
from beltwatch.common.sampling import spread
from beltwatch.common.writing import replacing_folder
from beltwatch.config.workspace import FLOAT, Work, Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.detectors.cost import gflops, parameter_count, peak_memory
from beltwatch.detectors.export import export_onnx
from beltwatch.detectors.families import family
from beltwatch.detectors.heat import heat_maps
from beltwatch.detectors.job import Job
from beltwatch.evaluation.matches import Matches
from beltwatch.evaluation.predictions import predict
from beltwatch.evaluation.records import NetworkSummary, Training
from beltwatch.evaluation.scores import Group, score_bundle
from beltwatch.evaluation.thresholds import pick_thresholds
from beltwatch.inference.bundle import (
    MANIFEST_FILE,
    MODEL_FILE,
    Manifest,
    Verdict,
    checksum,
    read_manifest,
    write_manifest,
)
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import data_url
from beltwatch.stages.check import code_hash
from beltwatch.stages.prepare import read_set

_MLFLOW_PAUSE_SECONDS = 300


def train(workspace: Workspace, name: str) -> None:
    work = workspace.work(name)
    sets = read_set(workspace, "train"), read_set(workspace, "val")
    _train(workspace, name, name, *sets, np.load(work.plan), work)


def export(workspace: Workspace, name: str) -> None:
    sets = read_set(workspace, "train"), read_set(workspace, "val")
    work, view = workspace.work(name), workspace.params.candidate(name).view
    network, pictures = _export(workspace, name, *sets, work)
    heat = heat_maps(network, np.stack(spread(list(pictures), 4)))
    summary = NetworkSummary(
        model_id=read_manifest(work.bundle).model_id,
        parameters=parameter_count(network),
        gflops=gflops(network, view),
        size_mb=round((work.bundle / MODEL_FILE).stat().st_size / 1e6, 1),
        heat={title: data_url(np.hstack(row)) for title, row in heat.items()},
    )
    write_json(work.network_summary, summary)
    # Only now: had DVC been stopped before it stored the weights, these would restore them.
    recipe = read_json(Training, work.training).recipe
    shutil.rmtree(_checkpoints(workspace, name, recipe), ignore_errors=True)


def left_out_scores(workspace: Workspace, name: str) -> dict[str, Group]:
    """For each training camera: train without it, and score on its test frames."""
    candidate = workspace.params.candidate(name)
    train_set, val_set, test_set = (read_set(workspace, s) for s in ("train", "val", "test"))
    if len(train_set.cameras) < 2:
        raise UserError(
            "params.yaml, proof.leave_one_camera_out: needs two or more data.train_cameras."
        )
    scores: dict[str, Group] = {}
    checkpoints = []
    for camera in train_set.cameras:
        others = [other for other in train_set.cameras if other != camera]
        sets = train_set.of_cameras(others), val_set.of_cameras(others)
        plan = make_plan(sets[0], candidate.augment, candidate.view.size, candidate.epochs)
        work = Work(workspace.local / "left-out" / name)
        checkpoints.append(_train(workspace, name, f"{name} without {camera}", *sets, plan, work))
        _export(workspace, name, *sets, work)
        detector = Detector(work.bundle, threads=1)
        scores |= score_bundle(detector, test_set.of_cameras([camera]), workspace.cameras).cameras
    for folder in [*checkpoints, work.folder]:  # only now: after a kill, finished folds are skipped
        shutil.rmtree(folder)
    return scores


def _hash(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def _checkpoints(workspace: Workspace, name: str, recipe: str) -> Path:
    """Outside the outputs, because DVC deletes those."""
    return workspace.local / "checkpoints" / f"{name}-{recipe}"


def _train(
    workspace: Workspace,
    name: str,
    run_name: str,
    train_set: FrameSet,
    val_set: FrameSet,
    plan: np.ndarray,
    work: Work,
) -> Path:
    """Returns the checkpoint folder."""
    from mlflow.exceptions import MlflowException  # seconds of import that export does not need

    from beltwatch.tracking.runs import Runs

    candidate, data_hash = workspace.params.candidate(name), _hash(train_set, val_set)
    recipe = _hash(run_name, candidate, data_hash, code_hash(f"train-{candidate.detector}"))
    checkpoints = _checkpoints(workspace, name, recipe)
    history_file = checkpoints / "history.json"
    history = read_json(dict[int, dict[str, float]], history_file) if history_file.exists() else {}
    checkpoints.mkdir(parents=True, exist_ok=True)

    runs = Runs(workspace)
    params = asdict(candidate) | {"data_hash": data_hash}
    params["train_cameras"] = ", ".join(train_set.cameras)
    run_id = runs.child(run_name, recipe, params, history)
    trainer, last, log_from = family(candidate), time.monotonic(), 0.0

    def on_epoch(epoch: int, metrics: dict[str, float]) -> None:
        nonlocal last, log_from
        now = time.monotonic()
        history[epoch], last = metrics | {"epoch_seconds": round(now - last, 2)}, now
        write_json(history_file, history)
        try:
            if now >= log_from:
                runs.log(run_id, history[epoch], epoch)
        except MlflowException:  # hours of training must not hang on it
            print(f"{run_name}: MLflow does not answer; the gate will log the curves", flush=True)
            log_from = time.monotonic() + _MLFLOW_PAUSE_SECONDS

    samples, validation = (
        Samples(frames, workspace.cameras, candidate.view, candidate.augment)
        for frames in (train_set, val_set)
    )
    work.trained.mkdir(parents=True, exist_ok=True)
    try:
        job = Job(run_name, samples, plan, validation, checkpoints, on_epoch)
        trainer.train(job, work.weights)
    except Exception as error:
        with contextlib.suppress(MlflowException, OSError):  # the first cause is the one to tell
            runs.log(run_id, tags={"error": str(error)})
            runs.client.set_terminated(run_id, "FAILED")
            runs.close_parent("FAILED")
        raise
    write_json(work.training, Training(recipe, params, run_id, history, *peak_memory()))
    with contextlib.suppress(MlflowException):
        runs.client.set_terminated(run_id)
    return checkpoints


def _export(
    workspace: Workspace, name: str, train_set: FrameSet, val_set: FrameSet, work: Work
) -> tuple[Any, np.ndarray]:
    """Returns the network, and the validation pictures that its export was checked on."""
    params = workspace.params
    candidate, classes = params.candidate(name), train_set.classes
    network = family(candidate).load(len(classes), work.weights)
    training, samples = (
        Samples(frames, workspace.cameras, candidate.view, candidate.augment)
        for frames in (train_set, val_set)
    )
    pictures = np.stack([samples.plain(index).picture for index in spread(range(len(samples)), 8)])
    with replacing_folder(work.bundle) as bundle:
        export_onnx(network, pictures, bundle / MODEL_FILE)
        manifest = Manifest(
            candidate=name,
            classes=classes,
            view=candidate.view,
            thresholds=dict.fromkeys(classes, 1.0),
            checksums={MODEL_FILE: checksum(bundle / MODEL_FILE)},
            licence=family(candidate).licence,
            trained_on=train_set.cameras,
            mlflow_run_id=read_json(Training, work.training).mlflow_run_id,
            verdict=Verdict("refused", ["The gate has not judged it yet."]),
            belt_filter=candidate.belt_filter,
            measure=params.output.measure,
        )
        write_manifest(bundle, manifest)
        if getattr(candidate, "int8", False):
            manifest = _quantised(bundle, training)
        found = predict(Detector(bundle, threads=1), val_set, workspace.cameras)
        best = pick_thresholds(Matches(val_set, found).rankings, params.thresholds.beta)
        write_manifest(bundle, replace(manifest, thresholds={c: best[c] for c in classes}))
    return network, pictures


def _quantised(bundle: Path, training: Samples) -> Manifest:
    """The float model stays inside the bundle until the gate has compared the two."""
    from beltwatch.detectors.quantise import quantise

    original, manifest = bundle / FLOAT, read_manifest(bundle)
    original.mkdir()
    for name in (MODEL_FILE, MANIFEST_FILE):
        (bundle / name).rename(original / name)
    # Augmented, so that the ranges also cover cameras that look different.
    steps = make_plan(training.frames, training.settings, training.view.size, 1)[0, :200]
    quantise(
        original / MODEL_FILE, (training.augmented(s).picture for s in steps), bundle / MODEL_FILE
    )
    manifest = replace(manifest, checksums={MODEL_FILE: checksum(bundle / MODEL_FILE)})
    write_manifest(bundle, manifest)
    return manifest
