import pytest

from beltwatch.common.errors import UserError
from beltwatch.monitoring.rules import action_for
from beltwatch.site.settings import load_site


def test_each_mistyped_key_of_a_site_file_is_named_with_its_own_line(tmp_path):
    text = "model: .\ncameras:\n  one:\n    source: 0\n    max_fbs: 5\n    lop: true\n"
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(UserError) as error:
        load_site(tmp_path / "site.yaml")
    assert str(error.value).splitlines()[1:] == [
        "  line 5, cameras.one.max_fbs: 'max_fbs' is not known. Did you mean 'max_fps'?",
        "  line 6, cameras.one.lop: 'lop' is not known. Did you mean 'loop'?",
    ]


def test_a_section_with_a_default_is_checked_too(tmp_path):
    text = "model: .\ncameras: {one: {source: 0}}\nrollout: {min_recal: 1}\n"
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(UserError, match="Did you mean 'min_recall'"):
        load_site(tmp_path / "site.yaml")


def test_a_rule_names_a_class_in_any_of_its_spellings():
    assert action_for({"Iron bar": "warn"}, "iron_bar", 0) == "warn"
    assert action_for({"1-2": "warn"}, "12", 0) == "stop"
