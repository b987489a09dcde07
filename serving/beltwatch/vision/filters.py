"""Measures of grey pictures that are held as float32."""

import cv2
import numpy as np

LANES = 6  # across a rectified belt


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def band(picture: np.ndarray, finest: float, coarsest: float) -> np.ndarray:
    """The detail between two sizes: without noise below, and without the lamp above."""
    return blurred(picture, finest) - blurred(picture, coarsest)


def to_grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32)


def lane_means(view: np.ndarray) -> np.ndarray:
    return view.reshape(LANES, -1).mean(axis=1)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """Correlation: 1 for the same detail in any light, and about 0 for unrelated detail."""
    energy = np.linalg.norm(first) * np.linalg.norm(second)
    return float((first * second).sum() / (energy + 1e-6))
