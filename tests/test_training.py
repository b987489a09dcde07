"""One contract for every family: train, resume, export. Each runs in a process of its own,
because importing Ultralytics patches torch and Pillow."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.config.schema import Augment, Cafod, Yolo
from beltwatch.detectors.export import check_onnx, export_onnx
from beltwatch.detectors.families import family
from beltwatch.detectors.job import Job
from beltwatch.inference.errors import UserError
from beltwatch.inference.view import View

VIEW = View(width=96, height=64)
SMALL = Cafod(view=VIEW, weights=None)


class StopError(Exception):
    pass


def train(stored, settings, folder, stop_in=None, epochs=2):
    samples, epochs_seen = Samples(*stored, settings.view, Augment()), []

    def on_epoch(epoch, metrics):
        if epoch == stop_in:
            raise StopError
        assert np.isfinite([metrics["train/loss"], metrics["val/loss"]]).all()
        epochs_seen.append(epoch)

    plan = make_plan(stored[0], Augment(), settings.view.size, epochs)
    job = Job("test", samples, plan, samples, folder / "checkpoints", on_epoch)
    family(settings).train(job, settings, folder / "weights.pt")
    return epochs_seen


def views(stored, view):
    return np.stack([Samples(*stored, view, Augment()).plain(i).picture for i in range(8)])


def interrupt_resume_and_export(stored, settings, folder):
    with pytest.raises(StopError):
        train(stored, settings, folder, stop_in=2)
    resumed, once_done = train(stored, settings, folder), train(stored, settings, folder)
    network = family(settings).load(settings, len(stored[0].classes), folder / "weights.pt")
    export_onnx(network, views(stored, settings.view), folder / "model.onnx")
    return resumed, once_done


@pytest.fixture(scope="module")
def elsewhere():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    "settings",
    [
        Cafod(view=View("frame", 96, 96), weights=None, cfp=False, cbal=False, vfl=False),
        Yolo(view=VIEW),
        Yolo(view=VIEW, model="yolov8n.yaml"),
    ],
)
def test_training_resumes_and_exports(stored, settings, tmp_path, elsewhere):
    assert elsewhere.submit(interrupt_resume_and_export, stored, settings, tmp_path).result() == (
        [2],
        [],
    )


def test_a_resumed_training_ends_where_an_unbroken_one_does(stored, tmp_path):
    train(stored, SMALL, tmp_path / "unbroken")
    interrupt_resume_and_export(stored, SMALL, tmp_path / "resumed")
    first, second = (torch.load(tmp_path / name / "weights.pt") for name in ("unbroken", "resumed"))
    torch.testing.assert_close(first, second)


def test_the_clock_can_end_the_schedule(stored, tmp_path):
    hurried = Cafod(view=VIEW, weights=None, max_minutes=1e-9)
    assert train(stored, hurried, tmp_path, epochs=50) == [1]


def test_the_export_check_notices_another_network(stored, tmp_path):
    first, second = (family(SMALL).load(SMALL, 4, None) for _ in range(2))
    export_onnx(first, views(stored, VIEW), tmp_path / "model.onnx")
    with pytest.raises(UserError, match="disagree"):
        check_onnx(second, views(stored, VIEW), tmp_path / "model.onnx")
