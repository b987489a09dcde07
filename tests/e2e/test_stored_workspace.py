"""A workspace as 0.2.0's `dvc repro` left it: two simulated cameras, and a tiny untrained champion.

To keep it small it lacks its git and DVC caches, its Bento and its reports' pictures. MLflow's
database is stored as SQL, with /WORKSPACE for the folder that it lay in.
"""

import contextlib
import sqlite3
import tarfile
from pathlib import Path

import mlflow
import pytest

from beltwatch.config.workspace import Workspace
from beltwatch.data.sets import read_set
from beltwatch.data.store import read_camera
from beltwatch.detectors.export import check_onnx
from beltwatch.detectors.families import family
from beltwatch.stages.graph.files import GRAPH
from beltwatch.stages.ingest import ingest
from support.commands import call, load
from support.pictures import picture
from support.workspaces import client_of, runs_of

ARCHIVE = Path(__file__).parents[1] / "released/0.2.0/workspace.tar.xz"


@pytest.fixture
def old(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    script = (tmp_path / "mlflow.sql").read_text().replace("/WORKSPACE", str(tmp_path))
    with contextlib.closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")
    call(tmp_path, "git", "init", "--quiet")
    return Workspace(tmp_path)


def test_its_cameras_give_the_same_sets(old):
    def contents(split):
        frames = read_set(old, split)
        return frames.classes, frames.belts, [(f.clip, f.name, f.boxes) for f in frames.frames]

    before = [contents(split) for split in ("train", "val", "test")]
    ingest(old)
    assert [contents(split) for split in ("train", "val", "test")] == before
    camera = read_camera(old.cameras / "overhead")
    assert camera.renames == {"wood": "timber"}
    assert [r.frame.read(old.cameras).shape for r in camera.records] == [(120, 160, 3)] * 16


def test_its_weights_are_the_network_of_its_bundle(old):
    work, classes = old.work("cafod"), read_set(old, "train").classes
    network = family(old.params.candidate("cafod")).load(len(classes), work.weights)
    check_onnx(network, picture(0, (96, 64))[None], work.bundle / "model.onnx")


def test_mlflow_loads_its_registered_model(old):
    source = client_of(old.root).get_model_version_by_alias("beltwatch", "champion").source
    model = mlflow.pyfunc.load_model(source)
    assert model.metadata.run_id == load(old.champion / "manifest.json")["mlflow_run_id"]
    assert len(model.predict([read_set(old, "test").frames[0].read(old.cameras)])) == 1


def test_the_gate_judges_its_results_again_and_keeps_its_champion(old):
    figures, runs = load(old.reports / "metrics.json")["cafod"], len(runs_of(old.root))
    output = call(old.root, "beltwatch", "stage", "gate")
    assert "The champion stays version 1" in output
    assert figures.items() <= load(old.reports / "metrics.json")["cafod"].items()
    assert len(runs_of(old.root)) == runs + 2
    assert len(client_of(old.root).search_model_versions()) == 1


def test_its_graph_has_all_that_it_names_and_can_be_upgraded(old):
    graph = (old.root / "dvc.yaml").read_text()
    keys = {file.name for file in (old.local / "code").iterdir()} - {"checked"}
    for key in keys:
        (old.local / "code" / key).unlink()
    call(old.root, "beltwatch", "stage", "check")
    assert all((old.local / "code" / key).exists() for key in keys)
    call(old.root, "beltwatch", "upgrade")
    assert (old.root / "dvc.yaml").read_text() == GRAPH.read_text()
    [kept] = old.root.glob("dvc.yaml.before-*")
    assert kept.read_text() == graph
