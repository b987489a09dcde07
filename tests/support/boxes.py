"""Boxes and detections for cases worked by hand."""

import numpy as np

from beltwatch.inference.detections import Detections

OBJECT, SHIFTED, FAR = (10, 10, 50, 50), (30, 10, 70, 50), (70, 70, 90, 90)


def detections(*guesses):
    labels, boxes, scores = zip(*guesses, strict=True) if guesses else ((), (), ())
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores), list(labels))
