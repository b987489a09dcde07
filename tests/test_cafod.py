import math
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.detectors.cafod.belt_loss import belt_area_loss, distance_outside
from beltwatch.detectors.cafod.context import ContextPerception
from beltwatch.detectors.cafod.loss import varifocal_loss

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
