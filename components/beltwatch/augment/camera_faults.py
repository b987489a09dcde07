"""Makes a picture look as if a worse camera had taken it."""

import cv2
import numpy as np

from beltwatch.vision.geometry import polygon_mask, size_of

_GLYPHS = list("0123456789-: ABCDEMNRT#")


def to_grey(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey or infrared video: sensors weigh the colours differently."""
    return cv2.transform(picture, np.tile(rng.dirichlet([2, 6, 4]), (3, 1)))


def degrade(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blur and noise that grow towards one end, as on a belt that runs away from the camera."""
    height, width = picture.shape[:2]
    distance = np.linspace(0, 1, width, dtype=np.float32)[:: rng.choice([-1, 1])]
    far = np.tile(distance, (height, 1))
    severity = rng.random()
    blurs = 0.3 + severity * rng.uniform([0.5, 0.3], [2.5, 1.3])
    blurred = cv2.GaussianBlur(picture, (0, 0), sigmaX=blurs[0], sigmaY=blurs[1])
    picture = cv2.blendLinear(blurred, picture, 0.2 + 0.8 * far, 0.8 - 0.8 * far)

    coarse = cv2.resize(rng.standard_normal((height * 2 // 3, width // 3), "f4"), (width, height))
    noise = far * coarse + (1 - far) * 0.7 * rng.standard_normal((height, width), "f4")
    noise = cv2.cvtColor(noise, cv2.COLOR_GRAY2BGR)
    gain = rng.uniform(0.8, 1.4)  # above 1, highlights burn out
    return cv2.addWeighted(picture, gain, noise, gain * rng.uniform(0, 11), 0, dtype=cv2.CV_8U)


def clutter(picture: np.ndarray, belt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rollers, posts and cables all around the belt: shapes like objects, in the wrong place."""
    size, middle = size_of(picture), belt.mean(axis=0)
    layer = np.full_like(picture, rng.integers(10, 130))
    for _ in range(rng.integers(5, 25)):
        start = rng.random(2) * size
        ends = np.array([start, start + rng.normal(0, 0.15, 2) * size], int).tolist()
        shade, thickness = min(255, rng.uniform(0, 330)), 1 + int(size[1] * rng.random() ** 2 / 7)
        cv2.line(layer, ends[0], ends[1], (shade,) * 3, thickness)
    layer = cv2.GaussianBlur(layer, (0, 0), rng.uniform(0.5, 2))
    inside = polygon_mask(middle + (belt - middle) * rng.uniform(0.95, 1), size)
    weight = cv2.blur(inside.astype(np.float32), (5, 5))
    return cv2.blendLinear(picture, layer, weight, 1 - weight)


def overlay(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Burned-in text or a lamp's glare: bright, sharp, and no object."""
    height, width = picture.shape[:2]
    x, y = int(rng.integers(width)), int(rng.integers(height))
    layer = np.zeros_like(picture)
    if rng.random() < 0.6:
        text = "".join(rng.choice(_GLYPHS, rng.integers(3, 16)))
        colour = (255 * int(rng.integers(2)), 255, 255)
        scale = rng.uniform(0.3, 0.8) * height / 192
        cv2.putText(layer, text, (x - width // 4, y), cv2.FONT_HERSHEY_SIMPLEX, scale, colour)
    else:
        radius = int(rng.uniform(0.05, 0.2) * height)
        cv2.circle(layer, (x, y), radius, (rng.uniform(60, 180),) * 3, -1)
        layer = cv2.blur(cv2.blur(layer, (radius, radius)), (radius, radius))
    return cv2.add(picture, layer)
