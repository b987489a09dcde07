"""Finds a candidate's family. Only that one is imported, since Ultralytics patches torch."""

from beltwatch.config.schema import Cafod, Candidate
from beltwatch.detectors.contract import Family


def family(settings: Candidate) -> Family:
    if isinstance(settings, Cafod):
        from beltwatch.detectors.cafod.train import CafodFamily

        return CafodFamily(settings)
    from beltwatch.detectors.yolo.train import YoloFamily

    return YoloFamily(settings)
