"""Trains a tiny model in this process."""

import numpy as np

from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.detectors.families import family
from beltwatch.detectors.job import Job
from beltwatch.vision.view import View

VIEW = View(width=96, height=64)


class StopError(Exception):
    pass


def train(stored, settings, folder, stop_in=None, epochs=2):
    samples, epochs_seen = Samples(*stored, settings.view, settings.augment), []

    def on_epoch(epoch, metrics):
        if epoch == stop_in:
            raise StopError
        assert np.isfinite([metrics["train/loss"], metrics["val/loss"]]).all()
        epochs_seen.append(epoch)

    plan = make_plan(stored[0], settings.augment, settings.view.size, epochs)
    job = Job("test", samples, plan, samples, folder / "checkpoints", on_epoch)
    family(settings).train(job, folder / "weights.pt")
    return epochs_seen
