"""Draws coal and foreign objects. Each function returns the outline of what it drew."""

from collections.abc import Callable

import cv2
import numpy as np

Colour = np.ndarray


def _fill(canvas: np.ndarray, points: np.ndarray, colour: Colour) -> None:
    cv2.fillPoly(canvas, [points.round().astype(np.int32)], colour.tolist(), cv2.LINE_AA)


def _stroke(canvas: np.ndarray, points: np.ndarray, colour: Colour, width: int) -> None:
    cv2.polylines(
        canvas, [points.round().astype(np.int32)], False, colour.tolist(), width, cv2.LINE_AA
    )


def _place(points: np.ndarray, centre: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin], [-sin, cos]]) + centre


def _ragged(centre: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    angles = (np.arange(7) + rng.uniform(0, 0.8, 7)) * 2 * np.pi / 7
    return centre + np.array([np.cos(angles), np.sin(angles)]).T * radius * rng.uniform(
        0.7, 1.1, (7, 1)
    )


def lump(
    canvas: np.ndarray, centre: np.ndarray, radius: float, rng: np.random.Generator
) -> np.ndarray:
    outline = _ragged(centre, radius, rng)
    shade = np.array([1.04, 1, 0.98]) * rng.uniform(38, 80)
    _fill(canvas, outline + radius * 0.15, shade * 0.3)
    _fill(canvas, outline, shade)
    peak = centre + rng.uniform(-0.3, 0.3, 2) * radius
    for start in range(0, 6, 2) if radius > 9 else [4]:
        _fill(canvas, np.vstack([outline[start : start + 3], peak]), shade * (0.75 + 0.17 * start))
    return outline


def gangue(
    canvas: np.ndarray, centre: np.ndarray, radius: float, rng: np.random.Generator
) -> np.ndarray:
    """Shale: greyer than coal, matt, and in layers."""
    outline = _ragged(centre, radius, rng)
    shade, angle = np.array([0.95, 1, 1.04]) * rng.uniform(85, 135), rng.uniform(0, np.pi)
    _fill(canvas, outline + radius * 0.15, shade * 0.18)
    _fill(canvas, outline, shade)
    for across in rng.uniform(-0.45, 0.45, int(radius / 4)):
        layer = np.array([[-0.45, across], [0.45, across]]) * radius
        _stroke(canvas, _place(layer, centre, angle), shade * rng.uniform(0.7, 0.9), 1)
    return outline


def big_coal(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return lump(canvas, centre, rng.uniform(34, 56), rng)


def wood(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    half, angle = rng.uniform([40, 9], [80, 17]), rng.uniform(0, np.pi)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half + rng.uniform(-3, 3, (4, 2))
    outline, colour = (
        _place(corners, centre, angle),
        np.array([70, 110, 140]) * rng.uniform(0.7, 1.2),
    )
    _fill(canvas, outline + 3, colour * 0.15)
    _fill(canvas, outline, colour)
    for across in rng.uniform(-0.8, 0.8, 6):
        grain = np.array([[-0.9, across], [0.9, across + rng.uniform(-0.1, 0.1)]]) * half
        _stroke(canvas, _place(grain, centre, angle), colour * rng.uniform(0.6, 0.9), 1)
    return outline


def iron_bar(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    along = np.linspace(-1, 1, 9)
    spine = np.c_[along * rng.uniform(50, 100), along**2 * rng.uniform(-18, 18)]
    spine = _place(spine, centre, rng.uniform(0, np.pi))
    colour = np.array([105, 110, 122]) * rng.uniform(0.8, 1.3)
    _stroke(canvas, spine + 2, colour * 0.12, 6)
    _stroke(canvas, spine, colour, 4)
    return np.vstack([spine - 4, spine + 4])


def iron_mesh(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x, y = (np.arange(-count, count + 1) * 13.0 for count in rng.integers(2, 5, 2))
    knots = np.dstack(np.meshgrid(x, y)) + rng.normal(0, 1, (len(y), len(x), 2))
    knots, colour = _place(knots, centre, rng.uniform(0, np.pi)), np.full(3, rng.uniform(105, 160))
    for wire in [*knots, *knots.transpose(1, 0, 2)]:
        _stroke(canvas, wire, colour, 2)
    return knots.reshape(-1, 2)


OBJECTS: dict[str, Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]] = {
    "big_coal": big_coal,
    "wood": wood,
    "iron_bar": iron_bar,
    "iron_mesh": iron_mesh,
}
