"""One contract for every family: train, resume, export. Each runs in a process of its own,
because importing Ultralytics patches torch and Pillow."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import timm
import torch

from beltwatch.augment.samples import Samples
from beltwatch.common.errors import UserError
from beltwatch.config.params import candidate_from
from beltwatch.config.schema import Augment, Cafod, Candidate, Yolo
from beltwatch.detectors.cafod.backbone import make_backbone
from beltwatch.detectors.contract import Network
from beltwatch.detectors.export import check_onnx, export_onnx
from beltwatch.detectors.families import family
from beltwatch.detectors.heat import heat_maps
from beltwatch.inference.runtime import open_session
from beltwatch.vision.view import View
from support.training import VIEW, StopError, train

TINY_VIEW = {"width": 96, "height": 64}
SMALL = Cafod(view=VIEW, weights=None)


def views(stored, view):
    return np.stack([Samples(*stored, view, Augment()).plain(i).picture for i in range(8)])


def interrupt_resume_and_export(stored, settings, folder):
    with pytest.raises(StopError):
        train(stored, settings, folder, stop_in=2)
    resumed, once_done = train(stored, settings, folder), train(stored, settings, folder)
    network = family(settings).load(len(stored[0].classes), folder / "weights.pt")
    export_onnx(network, views(stored, settings.view), folder / "model.onnx")
    return resumed, once_done


def meets_the_contract(stored, settings, folder):
    assert interrupt_resume_and_export(stored, settings, folder) == ([2], [])
    assert family(settings).licence
    for weights in (None, folder / "weights.pt"):
        network = family(settings).load(len(stored[0].classes), weights)
        assert isinstance(network, Network) and not network.training
        features = []
        with network.record_features(features):
            boxes, scores = network(torch.as_tensor(views(stored, settings.view)[:1]))
        assert boxes.shape == (1, scores.shape[1], 4) and scores.shape[2] == len(stored[0].classes)
        maps = network.as_maps(features, settings.view.height, settings.view.width)
        assert maps and all(each.ndim == 4 for each in maps)


QUICKEST = {
    "cafod": Cafod(view=View("frame", 96, 96), weights=None, cfp=False, cbal=False, vfl=False),
    "yolo": Yolo(view=VIEW),
    "light-yolo": candidate_from({"detector": "light-yolo", "view": TINY_VIEW}),
}


@pytest.mark.parametrize("detector", [kind.detector for kind in get_args(Candidate)])
def test_every_family_meets_the_contract(stored, detector, tmp_path, elsewhere):
    elsewhere.submit(meets_the_contract, stored, QUICKEST[detector], tmp_path).result()


PAPER = {"detector": "cafod", "preset": "paper", "queries": 20, "view": {"width": 96, "height": 96}}
LIGHT = {"detector": "light-yolo"}
NO_MODULES = dict.fromkeys(["mvda", "cfp", "cbal", "vfl"], False)
VARIANTS = {
    "edge": {"detector": "cafod"},
    "edge, none of ours": {"detector": "cafod", "one_to_many": False, "dense_score": False},
    "paper": PAPER,
    "paper, switched": PAPER
    | NO_MODULES
    | {"one_to_many": True, "backbone": "resnet18", "weights": None},
    "yolov5s": LIGHT | {"preset": "yolov5s", "fit_anchors": False},
    **{f"scheme {n}": LIGHT | {"scheme": n, "attention": None} for n in range(1, 16)},
    **{name: LIGHT | {"attention": name} for name in ("eca", "ca", "cbam", "gam")},
    "yolov8n-seg": {"detector": "yolo", "model": "yolov8n-seg.yaml"},
}


def step_and_export(stored, settings, folder):
    """Returns the heat maps' titles."""
    few = replace(stored[0], frames=stored[0].frames[:4]), stored[1]
    train(few, settings, folder, epochs=1)
    network = family(settings).load(len(few[0].classes), folder / "weights.pt")
    pictures = views(stored, settings.view)
    export_onnx(network, pictures, folder / "model.onnx")  # fails unless ONNX gives the same boxes
    return list(heat_maps(network, pictures[:1]))


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_trains_and_exports_the_same_boxes(stored, name, tmp_path, elsewhere):
    settings = candidate_from({"view": TINY_VIEW, "batch": 2} | VARIANTS[name])
    titles = elsewhere.submit(step_and_export, stored, settings, tmp_path).result()
    boxes, scores = open_session(tmp_path / "model.onnx").run(
        None, {"pictures": views(stored, settings.view)}
    )
    assert boxes.shape == (8, scores.shape[1], 4) and scores.shape[2] == len(stored[0].classes)
    assert np.isfinite(boxes).all() and 0 <= scores.min() < scores.max() <= 1
    assert ("Grad-CAM with CFP" if getattr(settings, "cfp", False) else "Grad-CAM") in titles


def test_a_resumed_training_ends_where_an_unbroken_one_does(stored, tmp_path):
    train(stored, SMALL, tmp_path / "unbroken")
    interrupt_resume_and_export(stored, SMALL, tmp_path / "resumed")
    first, second = (torch.load(tmp_path / name / "weights.pt") for name in ("unbroken", "resumed"))
    torch.testing.assert_close(first, second)


def test_the_clock_can_end_the_schedule(stored, tmp_path):
    hurried = Cafod(view=VIEW, weights=None, max_minutes=1e-9)
    assert train(stored, hurried, tmp_path, epochs=50) == [1]


def test_the_export_check_notices_another_network(stored, tmp_path):
    first, second = (family(SMALL).load(4, None) for _ in range(2))
    export_onnx(first, views(stored, VIEW), tmp_path / "model.onnx")
    with pytest.raises(UserError, match="disagree"):
        check_onnx(second, views(stored, VIEW), tmp_path / "model.onnx")


@pytest.mark.parametrize("preset", ["edge", "fast"])
def test_a_file_of_another_networks_weights_is_refused(tmp_path, preset):
    file = tmp_path / "weights.pth"
    settings = candidate_from({"detector": "cafod", "preset": preset, "weights": str(file)})
    own = timm.create_model(settings.backbone).state_dict()
    torch.save(own, file)
    make_backbone(settings, pretrained=True)
    torch.save({f"other.{name}": tensor for name, tensor in own.items()}, file)
    with pytest.raises(UserError, match="Could not load"):
        make_backbone(settings, pretrained=True)
