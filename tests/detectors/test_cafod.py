import math
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.config.params import candidate_from
from beltwatch.detectors.cafod.belt_loss import belt_area_loss, distance_outside, is_outside
from beltwatch.detectors.cafod.context import ContextPerception
from beltwatch.detectors.cafod.guesses import Guess, Guesses, Targets
from beltwatch.detectors.cafod.loss import off_belt_share, varifocal_loss
from beltwatch.detectors.cafod.paper_loss import PaperObjective
from beltwatch.detectors.cafod.train import build
from beltwatch.vision.geometry import UNIT_SQUARE

CONCAVE = torch.tensor([[[0.0, 0], [1, 0], [1, 1], [0.5, 0.3], [0, 1], [0, 1]]])  # last is padding


def test_varifocal_loss_follows_equation_13():
    loss = varifocal_loss(torch.tensor([0.8, 0.8]).logit(), torch.tensor([0.6, 0.0]))
    foreground = -0.6 * (0.6 * math.log(0.8) + 0.4 * math.log(0.2))
    assert loss.tolist() == pytest.approx([foreground, -0.75 * 0.8**2 * math.log(0.2)], rel=1e-5)


@given(st.floats(-0.5, 1.5), st.floats(-0.5, 1.5))
def test_distance_off_a_concave_belt_agrees_with_opencv(x, y):
    expected = max(0, -cv2.pointPolygonTest(CONCAVE[0].numpy(), (x, y), True))
    assert distance_outside(torch.tensor([[[x, y]]]), CONCAVE).item() == pytest.approx(
        expected, abs=1e-5
    )


def test_belt_loss_lowers_and_pulls_in_only_what_is_off_the_belt():
    confidence = torch.tensor([[0.9, 0.9]], requires_grad=True)
    centres = torch.tensor([[[0.5, 0.1], [1.2, 0.5]]], requires_grad=True)
    belt_area_loss(confidence, centres, CONCAVE).backward()
    np.testing.assert_allclose(confidence.grad[0], [0, 0.2], atol=1e-6)
    np.testing.assert_allclose(centres.grad[0], [[0, 0], [0.9, 0]], atol=1e-6)


def test_ray_casting_and_the_count_follow_equations_10_to_12():
    # To their right, these points' rays cross the outline 3, 2, 1, 0 and 4 times.
    points = torch.tensor([[[0.05, 0.8], [0.5, 0.8], [0.5, 0.1], [1.2, 0.5], [-0.1, 0.8]]])
    assert is_outside(points, CONCAVE).tolist() == [[False, True, False, True, True]]
    guess = Guess(torch.zeros(1, 5, 1), torch.cat([points - 0.01, points + 0.01], dim=2))
    assert off_belt_share(Guesses([guess]), Targets([], [], CONCAVE)).item() == pytest.approx(3 / 5)


def paper_terms(**switches):
    """One object of class 0; one guess overlaps it, and the other lies 0.2 right of the belt."""
    logits = torch.tensor([[[0.8, 0.2], [0.5, 0.2]]]).logit()
    guess = Guess(logits, torch.tensor([[[0.2, 0.1, 0.4, 0.3], [0.6, 0.4, 0.8, 0.6]]]))
    belt = torch.tensor(UNIT_SQUARE * (0.5, 1)).float()[None]
    targets = Targets([torch.tensor([[0.1, 0.1, 0.4, 0.4]])], [torch.tensor([0])], belt)
    settings = candidate_from({"detector": "cafod", "preset": "paper", **switches})
    terms = PaperObjective(settings).terms(Guesses([guess]), targets)
    return {name: term.item() for name, term in terms.items()}


def test_the_paper_loss_is_equation_14():
    iou = 0.04 / 0.09  # the guess lies inside the object, so this is its GIoU too
    negative = [-0.75 * p**2 * math.log(1 - p) for p in (0.2, 0.5, 0.2)]
    expected = {
        # The odds are 4 and 1/4, and 1 and 1/4, each against 1 for "no object".
        "class": -math.log(4 / 5.25) - 0.1 * math.log(1 / 2.25),
        "l1": 5 * (0.05 + 0.05 + 0.1 + 0.1),
        "giou": 2 * (1 - iou),
        "vfl": -iou * (iou * math.log(0.8) + (1 - iou) * math.log(0.2)) + sum(negative),
        "cbal": 0.5 * 0.2,
    }
    assert paper_terms() == pytest.approx(expected, rel=1e-4)
    for switch in ("vfl", "cbal"):
        others = {name: value for name, value in expected.items() if name != switch}
        assert paper_terms(**{switch: False}) == pytest.approx(others, rel=1e-4)


def test_descending_the_belt_loss_alone_clears_a_networks_off_belt_detections():
    torch.manual_seed(0)
    tiny = {"detector": "cafod", "weights": None, "backbone": "convnext_atto"}
    network, pictures = build(candidate_from(tiny), 1), torch.randint(256, (2, 64, 96, 3))
    torch.nn.init.constant_(network.decoder[-1].classify.bias, 2)
    belts = torch.tensor(UNIT_SQUARE * (0.5, 1)).float().expand(2, 4, 2)
    optimiser, counts = torch.optim.Adam(network.decoder.parameters(), 2e-3), []
    for _ in range(12):
        guesses = network.guess(pictures)
        last = guesses.layers[-1]
        centres = (last.xyxy[..., :2] + last.xyxy[..., 2:]) / 2
        counts.append(int((is_outside(centres, belts) & (last.logits[..., 0] > 0)).sum()))
        nothing = Targets([torch.zeros(0, 4)] * 2, [torch.zeros(0)] * 2, belts)
        optimiser.zero_grad()
        network.objective.terms(guesses, nothing)["cbal"].backward()
        optimiser.step()
    assert counts[0] >= 15 and counts[-1] <= counts[0] / 5


def test_context_reads_the_ring_and_nothing_else():
    features = torch.full((1, 1, 200, 200), 100.0)
    features[..., 40:160, 40:160] = 3  # 1.2 times the box
    features[..., 50:150, 50:150] = -100  # the box
    fused = ContextPerception()(torch.ones(1, 1, 1), torch.full((1, 1, 4), 0.5), features)
    assert fused.item() == pytest.approx(4)


def test_a_box_smaller_than_a_cell_still_has_context():
    tiny = torch.tensor([[[0.5, 0.5, 0.01, 0.01]]])
    fused = ContextPerception()(torch.zeros(1, 1, 1), tiny, torch.full((1, 1, 4, 4), 2.0))
    assert fused.item() == pytest.approx(2)


def test_the_training_loop_imports_on_a_bare_gpu_image():
    absent = ["pydantic", "ruamel", "mlflow", "onnxruntime", "ultralytics", "pycocotools", "dvc"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "import beltwatch.detectors.cafod.train, beltwatch.augment.plan"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
