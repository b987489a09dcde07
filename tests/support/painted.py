"""Belts that carry painted objects, and real bundles that find them by colour.

With a model that makes no mistakes, a test of the site shows the site's own faults.
"""

import warnings
from functools import partial

import cv2
import numpy as np
import torch

from beltwatch.inference.belt import write_belt
from beltwatch.inference.bundle import Manifest, Verdict, checksum, write_manifest
from beltwatch.simulate.cameras import POSES
from beltwatch.simulate.loads import coal_with_objects
from beltwatch.simulate.scene import FRAME, Pose, Scene
from beltwatch.vision.video import VideoWriter
from beltwatch.vision.view import View

RED, GREEN, BLUE = (0, 0, 220), (0, 220, 0), (220, 0, 0)
COAL = partial(coal_with_objects, objects_in_view=0)
LEVEL = POSES[0]
SLANTED = Pose("slanted", POSES[1].belt, gain=1.3)


class ColourFinder(torch.nn.Module):
    """One box for each class: around all pixels in which its channels outshine the others."""

    def __init__(self, channels):
        super().__init__()
        self.channels = channels

    def forward(self, pictures):
        colours = pictures.float()
        vivid = (3 * colours - colours.sum(3, keepdim=True) > 200).float()
        masks = torch.stack([vivid[..., own].amax(3) for own in self.channels], dim=1)
        sides = []
        for present, length in ((masks.amax(2), 160), (masks.amax(3), 96)):
            places = torch.arange(length)
            sides.append(
                ((places + length * (1 - present)).amin(2), ((places + 1) * present).amax(2))
            )
        (left, right), (top, bottom) = sides
        return torch.stack([left, top, right, bottom], 2), (masks.sum((2, 3)) > 12)[
            ..., None
        ] * torch.eye(2) * 0.9


def write_bundle(folder, status="passed", channels=([2], [1]), threshold=0.5):
    """Red is an iron bar, and green is wood."""
    folder.mkdir(parents=True)
    names = ["pictures", "boxes", "scores"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            ColourFinder(channels),
            (torch.zeros(1, 96, 160, 3, dtype=torch.uint8),),
            folder / "model.onnx",
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={name: {0: "batch"} for name in names},
            dynamo=False,
        )
    classes, sums = ["iron_bar", "wood"], {"model.onnx": checksum(folder / "model.onnx")}
    view, thresholds = (
        View(width=160, height=96, margin=0, even_light=False),
        dict.fromkeys(classes, threshold),
    )
    write_manifest(
        folder, Manifest("colours", classes, view, thresholds, sums, "", [], None, Verdict(status))
    )
    return folder


def carrying(*objects, load=COAL):
    """Each object is (texture pixels until it enters the view, length, colour)."""

    def cargo(length, rng):
        canvas = load(length, rng)[0]
        for index, (distance, size, colour) in enumerate(objects):
            right, top = length - 480 - distance, 70 + 65 * (index % 3)
            cv2.rectangle(canvas, (right - size, top), (right, top + 40), colour, -1)
        return canvas, []

    return cargo


def film(count, step, cargo, pose=LEVEL):
    return [frame for frame, _ in Scene(pose).film(count, step, np.random.default_rng(0), cargo)]


def noisy(frame, count):
    """A stopped belt: the same view, with fresh sensor noise."""
    rng = np.random.default_rng(1)
    noise = (
        cv2.cvtColor(3 * rng.standard_normal(frame.shape[:2], "f4"), cv2.COLOR_GRAY2BGR)
        for _ in range(count)
    )
    return [cv2.add(frame, each, dtype=cv2.CV_8U) for each in noise]


def write_video(path, frames, pose=LEVEL):
    """With belt.json beside it."""
    with VideoWriter(path, 10) as video:
        for frame in frames:
            video.write(frame)
    write_belt(path.parent / "belt.json", np.array(pose.belt), "", FRAME)
    return path
