from dataclasses import replace
from pathlib import Path

import pytest

from beltwatch.commands.init import TEMPLATE
from beltwatch.common.errors import UserError
from beltwatch.common.yaml_file import parse_yaml
from beltwatch.config import schema
from beltwatch.config.params import candidate_from, check_params, load_params
from beltwatch.config.studies import STUDIES
from beltwatch.stages.graph.files import GRAPH

CHECKOUT = Path(__file__).parents[2]


def test_the_template_states_the_defaults():
    params = load_params(TEMPLATE / "params.yaml")
    assert params.candidates == {"cafod": schema.Cafod(), "yolo": schema.Yolo()}
    assert (params.augment, params.gate) == (schema.Augment(), schema.Gate())


def test_the_checkout_is_a_workspace_like_any_other():
    assert (CHECKOUT / "dvc.yaml").read_text() == GRAPH.read_text()
    assert load_params(CHECKOUT / "params.yaml").candidates


def params_with(candidates, **augment):
    content = parse_yaml((TEMPLATE / "params.yaml").read_bytes(), TEMPLATE)
    content["augment"].update(augment)
    return check_params({**content, "candidates": candidates}, "params.yaml")


def test_a_candidate_overrides_its_preset_which_overrides_the_workspace():
    paper = {"detector": "cafod", "preset": "paper", "view": {"width": 320}, "augment": {"grey": 1}}
    both = params_with({"paper": paper, "edge": {"detector": "cafod"}}, seed=7, paste=0.9)
    paper, edge = both.candidates.values()
    assert (paper.backbone[:8], paper.batch, paper.learning_rate) == ("resnet50", 16, 0.002)
    assert (paper.view.mode, paper.view.size) == ("frame", (320, 640))
    assert (paper.augment.seed, paper.augment.paste, paper.augment.grey) == (7, 0, 1)
    assert (paper.augment.mvda.strength, edge.augment.mvda.strength) == (1, 0.5)
    assert edge.augment == both.augment


def test_a_mistake_in_augment_is_named_once():
    with pytest.raises(UserError) as error:
        params_with({"a": {"detector": "cafod"}, "b": {"detector": "yolo"}}, paste=2)
    assert str(error.value).count("paste") == 1


@pytest.mark.parametrize("preset", ["edge", "paper"])
def test_the_ablation_adds_one_module_at_a_time(preset):
    rows = STUDIES["ablation"].rows({"mine": {"detector": "cafod", "preset": preset, "epochs": 3}})
    candidates = list(params_with(rows).candidates.values())
    switched = [(c.augment.mvda.strength, c.cfp, c.cbal, c.vfl) for c in candidates]
    assert switched == [(0, 0, 0, 0), (1, 0, 0, 0), (1, 1, 0, 0), (1, 1, 1, 0), (1, 1, 1, 1)]
    shared = {(c.preset, c.epochs, c.view.mode, c.belt_filter, c.augment.paste) for c in candidates}
    assert shared == {(preset, 3, "frame", False, 0)}


def test_the_light_ablation_runs_from_yolov5s_to_the_final_model():
    rows = params_with(STUDIES["light-ablation"].rows({})).candidates
    stock = candidate_from({"detector": "light-yolo", "preset": "yolov5s"})
    assert rows["A"] == replace(stock, preset="light")
    assert rows["E"] == candidate_from({"detector": "light-yolo"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "min_map50:",
            "min_map:",
            "gate.min_map: 'min_map' is not known. Did you mean 'min_map50'",
        ),
        ("width: 288", "widht: 288", "candidates.cafod.view.widht: .*Did you mean 'width'"),
        ("width: 288", "width: 100", "multiple of 32"),
        ("min_map50: 0.2", "min_map50: 20", "less than or equal to 1"),
        ("    detector: yolo", "    epoch: 1", "needs `detector`"),
        ("    weights: imagenet", "    augment: {past: 0}", "augment.past: .*mean 'paste'"),
        ("    weights: imagenet", "    preset: papr", "'edge', 'fast' or 'paper'"),
        ("  seed: 0", "\tseed: 0", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    text = (TEMPLATE / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(text.replace(old, new))
    line = text[: text.index(old)].count("\n") + (0 if "detector" in old else 1)
    with pytest.raises(UserError, match=f"line {line}[,:].*{message}"):
        load_params(tmp_path / "params.yaml")
