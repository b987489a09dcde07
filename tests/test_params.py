from pathlib import Path

import pytest

from beltwatch.config import schema
from beltwatch.config.params import load_params
from beltwatch.flows.setup import TEMPLATE
from beltwatch.inference.errors import UserError

CHECKOUT = Path(__file__).parents[1]


def test_the_template_states_the_defaults():
    params = load_params(TEMPLATE / "params.yaml")
    assert params.candidates == {"cafod": schema.Cafod(), "yolo": schema.Yolo()}
    assert (params.augment, params.gate) == (schema.Augment(), schema.Gate())


def test_the_checkout_is_a_workspace_like_any_other():
    assert (CHECKOUT / "dvc.yaml").read_text() == (TEMPLATE / "dvc.yaml").read_text()
    assert load_params(CHECKOUT / "params.yaml").candidates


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
        ("  seed: 0", "\tseed: 0", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    text = (TEMPLATE / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(text.replace(old, new))
    line = text[: text.index(old)].count("\n") + (0 if "detector" in old else 1)
    with pytest.raises(UserError, match=f"line {line}[,:].*{message}"):
        load_params(tmp_path / "params.yaml")
