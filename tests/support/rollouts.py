"""Colour-finding bundles that differ in one way each, and the commands that roll them out."""

import io
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import replace
from itertools import groupby

import numpy as np

from beltwatch.cli.main import main
from beltwatch.inference.bundle import read_manifest, write_manifest
from beltwatch.inference.cutouts import Cutout
from support.painted import RED

STAGES = ("shadow_minutes", "canary_minutes", "all_minutes")
QUICK = dict.fromkeys(STAGES, 0.005) | {"max_latency_ms": 60_000}


def variant(bundle, folder, classes=None, threshold=0.5, cutouts=()):
    """The same weights. `classes` names what is red, and what is green."""
    manifest = read_manifest(shutil.copytree(bundle, folder))
    classes = classes or manifest.classes
    thresholds = dict.fromkeys(classes, threshold)
    write_manifest(
        folder, replace(manifest, classes=classes, thresholds=thresholds, cutouts=list(cutouts))
    )
    return folder


def iron_cutout():
    picture = np.full((200, 300, 3), 60, np.uint8)
    picture[80:120, 120:180] = RED
    return Cutout.of("iron_bar", picture, np.array([0.4, 0.4, 0.6, 0.6]), np.diag([300, 200, 1.0]))


def roll_out(rig, model, *options, status=0):
    return _command(rig, "rollout", model, *options, status=status)


def roll_back(rig, status=0):
    return _command(rig, "rollback", status=status)


def _command(rig, *words, status):
    """In this process, since a new one would spend most of the test on importing MLflow."""
    output = io.StringIO()
    with chdir(rig.folder), redirect_stdout(output), redirect_stderr(output):
        ended_with = main([*map(str, words), "--site", "site.yaml"])
    assert ended_with == status, output.getvalue()
    return output.getvalue()


def models(rig):
    return [camera["model"] for camera in rig.status()["cameras"].values()]


def stages_of(rig):
    """A stage that had to wait is announced more than once."""
    return [stage for stage, _ in groupby(e["stage"] for e in rig.printed(type="rollout"))]
