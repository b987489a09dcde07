"""Finds a candidate's code. Each family's `train` module has `train`, `load` and `LICENCE`."""

from importlib import import_module
from types import ModuleType

from beltwatch.config.schema import Candidate

_FAMILIES = {"cafod": "cafod", "yolo": "yolo", "light-yolo": "yolo"}


def family(settings: Candidate) -> ModuleType:
    return import_module(f"beltwatch.detectors.{_FAMILIES[settings.detector]}.train")
