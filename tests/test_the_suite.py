"""The suite keeps its own rules."""

import sys
from pathlib import Path

from support.commands import call

CHECKOUT = Path(__file__).parents[1]


def test_the_geometry_tests_load_no_torch_mlflow_or_browser():
    script = """import sys, pytest
assert pytest.main(["--quiet", "--setup-only", "tests/vision/test_geometry.py"]) == 0
print("loaded:", sorted({"torch", "mlflow", "playwright"} & set(sys.modules)))"""
    assert call(CHECKOUT, sys.executable, "-c", script).endswith("loaded: []\n")


def test_each_folder_of_tests_mirrors_a_package():
    packages = {folder.name for folder in CHECKOUT.glob("*/beltwatch/*")}
    folders = {
        file.relative_to(CHECKOUT).parts[1] for file in CHECKOUT.glob("tests/*/**/test_*.py")
    }
    assert folders - packages == {"e2e"}
