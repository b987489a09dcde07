"""What makes DVC run a stage again, and what must not."""

import re
import shutil
import sys

import pytest

from beltwatch.commands.init import TEMPLATE
from beltwatch.config.params import editing_params
from beltwatch.config.presets import PRESETS
from beltwatch.config.workspace import Workspace
from beltwatch.stages.check import check
from beltwatch.stages.graph.cache_keys import CODE, code_hash, source_files
from beltwatch.stages.graph.files import GRAPH
from beltwatch.stages.graph.sources import imported_by, installed_files
from support.commands import call

TRAINING = {"train-cafod", "train-yolo", "train-light-yolo"}


def keys_holding(name):
    assert name in installed_files()
    return {key for key in CODE if name in source_files(key)}


def test_reading_imports_finds_all_that_python_loads(tmp_path):
    script = """import sys, beltwatch.stages.evaluate
for name, module in sys.modules.items():
    if name.startswith("beltwatch."):
        print(module.__file__)"""
    names = {str(file): name for name, file in installed_files().items()}
    loaded = {names[file] for file in call(tmp_path, sys.executable, "-c", script).splitlines()}
    assert len(loaded) > 20
    assert loaded <= imported_by(["stages/__init__.py", "stages/evaluate.py"])


def test_each_stage_of_the_graph_depends_on_a_key_that_holds_its_module():
    after_check = GRAPH.read_text().partition("  ingest:")[2]
    stages = re.findall(r"cmd: beltwatch stage (\w+).*?/code/(\w+)", after_check, re.DOTALL)
    assert len(stages) == 8
    for stage, key in stages:
        assert keys_holding(f"stages/{stage}.py") >= (TRAINING if key == "train" else {key})


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("data/store.py", {"ingest"}),
        ("augment/paste.py", {"augment", *TRAINING}),
        ("detectors/cafod/paper_loss.py", {"train-cafod", "export", "evaluate"}),
        ("inference/detector.py", {"export", "evaluate", "gate", "package"}),
    ],
)
def test_code_reaches_the_stages_that_run_it(name, keys):
    assert keys_holding(name) >= keys


def test_a_change_to_a_report_the_site_or_another_family_retrains_nothing():
    for name in installed_files():
        if name.startswith(("reporting/", "evaluation/gate.py", "tracking/promotion.py")):
            assert keys_holding(name) == {"gate"}, name
        elif name.startswith(("site/", "service/", "cli/")):
            assert keys_holding(name) == {"package"}, name
    assert "train-cafod" not in keys_holding("detectors/yolo/train.py")


def test_a_new_default_retrains_its_own_family(monkeypatch):
    before = {key: code_hash(key) for key in TRAINING}
    monkeypatch.setitem(PRESETS["cafod"]["fast"], "epochs", 61)
    assert {key for key in TRAINING if code_hash(key) != before[key]} == {"train-cafod"}


def test_a_changed_weights_file_retrains_its_own_candidate_alone(tmp_path):
    def keys():
        check(Workspace(tmp_path))
        return {file.name: file.read_text() for file in tmp_path.glob(".beltwatch/code/*-*")}

    shutil.copy(TEMPLATE / "params.yaml", tmp_path)
    with editing_params(tmp_path / "params.yaml") as params:
        params["candidates"]["own"] = {"detector": "cafod", "weights": "start.safetensors"}
        params["candidates"]["yolo"]["model"] = "yolo11n.pt"
    (tmp_path / "start.safetensors").write_text("first")
    before = keys()
    (tmp_path / "start.safetensors").write_text("other")
    (tmp_path / "yolo11n.pt").write_text("as Ultralytics downloads it")
    assert {name for name, key in keys().items() if key != before[name]} == {"weights-own"}
    assert ".beltwatch/code/weights-${key}" in GRAPH.read_text()
