"""The light YOLO paper's equations. Ultralytics patches torch, so each runs in another process."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from beltwatch.augment.mosaic import draw_tiles
from beltwatch.augment.plan import make_plan
from beltwatch.augment.samples import Samples
from beltwatch.config.params import candidate_from


def frelu_of_a_small_map():
    from beltwatch.detectors.yolo.light.blocks import FReLU

    frelu = FReLU(1).eval()
    frelu.funnel.bn = torch.nn.Identity()
    frelu.funnel.conv.weight.data = torch.tensor([[[[0.0, 0, 0], [1, 0, -1], [0, 2, 0]]]])
    return frelu(torch.tensor([[[[1.0, -2], [3, -4]]]])).flatten().tolist()


def test_frelu_follows_equations_1_and_2(elsewhere):
    # T is left - right + twice below: 8, -7, 4 and 3.
    assert elsewhere.submit(frelu_of_a_small_map).result() == pytest.approx([8, -2, 4, 3])


def multiply_adds(kind):
    from torch.utils.flop_counter import FlopCounterMode

    from beltwatch.detectors.yolo.light.blocks import Blocks

    with FlopCounterMode(display=False) as counter:
        Blocks(frelu=False).conv(kind, 64, 64, 5).eval()(torch.zeros(1, 64, 10, 12))
    return counter.get_total_flops() // 2


def test_each_block_costs_what_equations_3_to_7_say(elsewhere):
    h, w, n, d, c, s = 10, 12, 64, 5, 64, 2
    full, depthwise, gs = elsewhere.map(multiply_adds, ["full", "dw", "gs"])
    assert (full, depthwise) == (h * w * n * d * d * c, h * w * n * d * d)
    assert gs == h * w * n / s * d * d * c + (s - 1) * h * w * n / s * d * d
    assert [full / depthwise, full / gs] == pytest.approx([c, s * c / (s + c - 1)])


def training_shortcut_error(inputs, outputs):
    from beltwatch.detectors.yolo.light.blocks import Blocks

    conv, x = Blocks(False).conv("dw", inputs, outputs, 3, 2).conv, torch.randn(2, inputs, 9, 9)
    return (conv.train()(x) - conv.eval()(x)).abs().max().item()


def test_a_depthwise_convolution_is_the_same_in_training(elsewhere):
    assert max(elsewhere.map(training_shortcut_error, [4, 8, 6], [8, 4, 9])) < 1e-5


def shuffled_channels():
    from beltwatch.detectors.yolo.light.blocks import GSConv

    negate = torch.nn.Conv2d(2, 2, 1, groups=2, bias=False)
    torch.nn.init.constant_(negate.weight, -1)
    return GSConv(torch.nn.Identity(), negate)(torch.tensor([1.0, 2]).view(1, 2, 1, 1)).tolist()


def test_gsconv_shuffles_its_two_halves(elsewhere):
    assert np.ravel(elsewhere.submit(shuffled_channels).result()).tolist() == [1, -1, 2, -2]


def eca_of_three_channels():
    from beltwatch.detectors.yolo.light.attention import EfficientChannelAttention

    eca = EfficientChannelAttention(512)
    eca.mix.weight.data = torch.tensor([[[0.0, 1, 0, 0, 0]]])  # the channel before
    return eca(torch.tensor([[[[1.0, 3]], [[4, 4]], [[5, 5]]]]))[0, :, 0, 0].tolist()


def test_eca_weighs_a_channel_by_its_neighbours_means(elsewhere):
    expected = [1 / 2, 4 / (1 + np.exp(-2)), 5 / (1 + np.exp(-4))]
    assert elsewhere.submit(eca_of_three_channels).result() == pytest.approx(expected)


def assigned():
    from beltwatch.detectors.yolo.light.head import assign, decode

    anchors = torch.tensor([[10.0, 10], [50, 50], [20, 45]])
    _, anchor, cells = assign(torch.tensor([[18.0, 6, 12, 12]]), anchors, 8, (4, 4))
    box = decode(torch.zeros(4), torch.tensor([2, 0]), anchors[2], 8)
    return sorted(zip(anchor.tolist(), cells.tolist(), strict=True)), box.tolist()


def test_an_object_trains_near_anchors_in_its_cell_and_the_nearest_two(elsewhere):
    pairs, box = elsewhere.submit(assigned).result()
    assert pairs == [(anchor, cell) for anchor in (0, 2) for cell in ([1, 0], [2, 0], [2, 1])]
    assert box == [20, 4, 20, 45]


def anchors_for(sizes, **settings):
    from beltwatch.detectors.yolo.light.model import architecture

    return architecture(candidate_from({"detector": "light-yolo", **settings}), sizes)["anchors"]


def test_twelve_anchors_fit_the_boxes(elsewhere):
    sizes = np.array([[8.0, 8], [100, 20]])
    anchors = np.array(elsewhere.submit(anchors_for, sizes).result())
    assert anchors.shape == (12, 2) and (np.diff(anchors.prod(axis=1)) >= 0).all()
    assert np.allclose(anchors[[0, -1]], sizes, rtol=0.25)
    assert elsewhere.submit(anchors_for, sizes, fit_anchors=False).result()[0] == [5, 6]


@given(st.integers(64, 900), st.integers(64, 900), st.integers(0, 1000))
def test_eight_tiles_cover_the_picture_once(width, height, seed):
    tiles, cover = (
        draw_tiles((width, height), np.random.default_rng(seed)),
        np.zeros((height, width)),
    )
    for left, top, right, bottom in tiles:
        assert left < right and top < bottom
        cover[top:bottom, left:right] += 1
    assert len(tiles) == 8 and (cover == 1).all()


def test_a_mosaics_boxes_stay_on_their_objects(stored, monkeypatch):
    def objects_in_white(frame, root):
        picture = np.zeros((*frame.size[::-1], 3), np.uint8)
        for left, top, right, bottom in frame.xyxy.round().astype(int):
            picture[top:bottom, left:right] = 255
        return picture

    monkeypatch.setattr("beltwatch.data.frames.StoredFrame.read", objects_in_white)
    light = candidate_from({"detector": "light-yolo", "view": {"width": 320, "height": 256}})
    samples = Samples(*stored, light.view, light.augment)
    for step in make_plan(stored[0], light.augment, light.view.size, 1)[0, :5]:
        sample = samples.augmented(step)
        assert len(sample.xyxy) >= 5
        for left, top, right, bottom in sample.xyxy.round().astype(int):
            assert sample.picture[top:bottom, left:right].mean() > 200


def gam_gradients_in_both_precisions():
    from beltwatch.detectors.yolo.light.attention import GlobalAttention

    torch.manual_seed(0)
    gam = GlobalAttention(512).to(memory_format=torch.channels_last).eval()
    x = torch.randn(2, 512, 2, 3).contiguous(memory_format=torch.channels_last)
    gradients = []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, is_mixed):
            loss = gam(x).float().square().sum()
        gradients += torch.autograd.grad(loss, gam.spatial[0].conv.weight)
    return [gradient.numpy() for gradient in gradients]


def test_gam_learns_the_same_in_bfloat16_on_a_map_two_rows_high(elsewhere):
    exact, mixed = elsewhere.submit(gam_gradients_in_both_precisions).result()
    np.testing.assert_allclose(mixed, exact, atol=0.1 * abs(exact).max())
