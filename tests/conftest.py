"""Shared fixtures. Each imports its own libraries, so that a test loads only what it uses."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from urllib.parse import urlsplit

import pytest
from filelock import FileLock
from hypothesis import settings

from beltwatch.cli.quiet import keep_quiet
from support.selection import is_slow

keep_quiet()
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and torch's threads would fight
os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(items):
    for item in filter(is_slow, items):
        item.add_marker("slow")
    # Each of pytest's two processes gets a half, and starts it with one of the longest tests.
    for prefix, place in (("test_flows_share", 0), ("test_other_machines", len(items) // 2)):
        for item in [item for item in items if item.name.startswith(prefix)]:
            items.remove(item)
            items.insert(place, item)


@pytest.fixture(scope="session", autouse=True)
def private_bento_store(tmp_path_factory):
    os.environ["BENTOML_HOME"] = str(tmp_path_factory.mktemp("bentoml"))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that `make` fills for all of pytest's processes together."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_of(name, make):
        folder, done = shared / name, shared / f"{name}.done"
        with FileLock(shared / f"{name}.lock"):
            if not done.exists():
                folder.mkdir()
                make(folder)
                done.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def simulated(made_once):
    from beltwatch.simulate.cameras import write_cameras

    return made_once("simulated", lambda folder: list(write_cameras(folder, 200)))


@pytest.fixture(scope="session")
def elsewhere():
    """Another process, for what imports Ultralytics: it patches torch and Pillow."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def page():
    """A Chromium tab that fails the test on a script error or a request to another host."""
    from playwright.sync_api import sync_playwright

    faults = []

    def check(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        assert path, "These tests need Chromium: apt install chromium"
        tab = playwright.chromium.launch(executable_path=path).new_page()
        tab.on("request", check)
        tab.on("pageerror", faults.append)
        yield tab
    assert not faults


@pytest.fixture(scope="session")
def stored(made_once, tmp_path_factory):
    """The first simulated camera's validation frames, and the folder that holds them."""
    from beltwatch.config.schema import Split
    from beltwatch.data.ingest import ingest
    from beltwatch.data.scan import scan
    from beltwatch.data.store import add_frames
    from beltwatch.simulate.cameras import POSES, write_camera

    frames = made_once("overhead", lambda folder: write_camera(folder, POSES[0], 200, seed=0))
    cameras, source = tmp_path_factory.mktemp("cameras"), scan(frames)
    add_frames(cameras, "overhead", source, source.belt, Split())
    (cameras / "overhead.dvc").touch()
    return ingest(cameras, ["overhead"])["val"], cameras


@pytest.fixture(scope="session")
def trained(simulated, made_once):
    """A workspace after one `dvc repro`. Tests that change it work on a copy."""
    return made_once("workspace", lambda folder: _train(folder, simulated))


@pytest.fixture
def workspace(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "a copy")


def _train(folder, simulated):
    from beltwatch.config.params import editing_params
    from support.commands import call

    call(folder, "beltwatch", "init", ".")
    for camera in ("overhead", "incline", "night"):
        call(folder, "beltwatch", "add", camera, simulated / camera)
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["cafod"].update(epochs=6, view={"width": 192, "height": 128})
        params["candidates"]["yolo"].update(epochs=1, view={"width": 96, "height": 64})
        params["gate"].update(min_map50=0.3, max_latency_ms=60_000)
        params["workers"]["schedule"] = None
    (folder / "first-run.log").write_text(call(folder, "dvc", "repro"))


@pytest.fixture(scope="session")
def painted(made_once):
    """`model`, `belt.json`, and `clip.mp4`: three seconds in which red, blue and green pass."""
    from support.painted import BLUE, GREEN, RED, carrying, film, write_bundle, write_video
    from support.rig import to_h264

    def make(folder):
        write_bundle(folder / "model")
        cargo = carrying((50, 120, RED), (700, 60, BLUE), (1400, 60, BLUE), (1900, 120, GREEN))
        to_h264(write_video(folder / "clip.mp4", film(30, 100, cargo)), folder / "h264.mp4")

    return made_once("painted", make)


@pytest.fixture
def rig(tmp_path):
    from support.rig import Rig

    with Rig(tmp_path) as running_rig:
        yield running_rig
