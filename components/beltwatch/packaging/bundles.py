"""Makes a bundle of trained weights: the ONNX model, its thresholds and its manifest."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.common.files import read_json
from beltwatch.common.sampling import spread
from beltwatch.common.writing import replacing_folder
from beltwatch.config.schema import Cafod
from beltwatch.config.workspace import FLOAT, Work, Workspace
from beltwatch.data.frames import FrameSet
from beltwatch.detectors.contract import Network
from beltwatch.detectors.export import export_onnx
from beltwatch.detectors.families import family
from beltwatch.evaluation.cutouts import choose_cutouts
from beltwatch.evaluation.matches import Matches
from beltwatch.evaluation.predictions import predict
from beltwatch.evaluation.records import Training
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

_CHECKED_PICTURES = 8
_CALIBRATION_PICTURES = 200


def export_bundle(
    workspace: Workspace, name: str, train_set: FrameSet, val_set: FrameSet, work: Work
) -> tuple[Network, np.ndarray]:
    """Returns the network, and the validation pictures that its export was checked on."""
    params = workspace.params
    candidate = params.candidate(name)
    classes = train_set.classes
    network = family(candidate).load(len(classes), work.weights)
    validation = Samples(val_set, workspace.cameras, candidate.view, candidate.augment)
    chosen = spread(range(len(validation)), _CHECKED_PICTURES)
    pictures = np.stack([validation.plain(index).picture for index in chosen])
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
        if isinstance(candidate, Cafod) and candidate.int8:
            training = Samples(train_set, workspace.cameras, candidate.view, candidate.augment)
            manifest = _quantised(bundle, training)
        found = predict(Detector(bundle, threads=1), val_set, workspace.cameras)
        best = pick_thresholds(Matches(val_set, found).rankings, params.thresholds.beta)
        thresholds = {label: best[label] for label in classes}
        cutouts = choose_cutouts(val_set, found, thresholds, workspace.cameras)
        write_manifest(bundle, replace(manifest, thresholds=thresholds, cutouts=cutouts))
    return network, pictures


def _quantised(bundle: Path, training: Samples) -> Manifest:
    """The float model stays inside the bundle until the gate has compared the two."""
    from beltwatch.detectors.quantise import quantise

    original, manifest = bundle / FLOAT, read_manifest(bundle)
    original.mkdir()
    for name in (MODEL_FILE, MANIFEST_FILE):
        (bundle / name).rename(original / name)
    # Augmented, so that the ranges also cover cameras that look different.
    [steps] = make_plan(training.frames, training.settings, training.view.size, 1)
    pictures = (training.augmented(step).picture for step in steps[:_CALIBRATION_PICTURES])
    quantise(original / MODEL_FILE, pictures, bundle / MODEL_FILE)
    manifest = replace(manifest, checksums={MODEL_FILE: checksum(bundle / MODEL_FILE)})
    write_manifest(bundle, manifest)
    return manifest
