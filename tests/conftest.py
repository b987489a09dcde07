import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

from beltwatch.cli.quiet import keep_quiet
from beltwatch.data.frames import FrameSet
from beltwatch.data.ingest import ingest
from beltwatch.flows.programs import environment
from beltwatch.simulate.cameras import write_cameras

keep_quiet()
os.environ.pop("MLFLOW_TRACKING_URI", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def call(folder, *command, status=0):
    """Run a command as a user would. Returns all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(COLUMNS="200"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def load(path):
    return json.loads(Path(path).read_text())


def picture(seed, size=(160, 120)):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(coarse, size)


@pytest.fixture(scope="session", autouse=True)
def private_bento_store(tmp_path_factory):
    os.environ["BENTOML_HOME"] = str(tmp_path_factory.mktemp("bentoml"))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    list(write_cameras(folder, 200))
    return folder


@pytest.fixture(scope="session")
def stored(simulated, tmp_path_factory) -> tuple[FrameSet, Path]:
    """The first simulated camera's validation frames, and the folder that holds them."""
    from beltwatch.config.schema import Split
    from beltwatch.data.scan import scan
    from beltwatch.data.store import add_frames

    cameras, source = tmp_path_factory.mktemp("cameras"), scan(simulated / "overhead")
    add_frames(cameras, "overhead", source, source.belt, Split())
    (cameras / "overhead.dvc").touch()
    return ingest(cameras, ["overhead"])["val"], cameras


@pytest.fixture(scope="session")
def trained(simulated, tmp_path_factory):
    """A workspace after one `dvc repro`. Tests that change it work on a copy."""
    from beltwatch.config.params import editing_params

    folder = tmp_path_factory.mktemp("workspace")
    call(folder, "beltwatch", "init", ".")
    for camera in ("overhead", "incline", "night"):
        call(folder, "beltwatch", "add", camera, simulated / camera)
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["cafod"].update(epochs=6, view={"width": 192, "height": 128})
        params["candidates"]["yolo"].update(epochs=1, view={"width": 96, "height": 64})
        params["gate"].update(min_map50=0.3, max_latency_ms=60_000)
    (folder / "first-run.log").write_text(call(folder, "dvc", "repro"))
    return folder
