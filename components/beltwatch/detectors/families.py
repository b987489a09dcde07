"""Finds a candidate's code. Each family's `train` module has `train`, `load` and `LICENCE`."""

from importlib import import_module
from types import ModuleType

from beltwatch.config.schema import Candidate


def family(settings: Candidate) -> ModuleType:
    return import_module(f"beltwatch.detectors.{settings.detector}.train")
