"""What lies on a simulated belt: a strip of texture, and the outline of each thing to find."""

from collections.abc import Callable

import cv2
import numpy as np

from beltwatch.simulate.things import OBJECTS, gangue, lump
from beltwatch.vision.geometry import box_overlaps, enclose

STRETCH = (480, 320)  # the length and the width of belt that a camera sees, in texture pixels
Strip = tuple[np.ndarray, list[tuple[str, np.ndarray]]]
Load = Callable[[int, np.random.Generator], Strip]  # of a length


def coal_with_objects(
    length: int, rng: np.random.Generator, objects_in_view: float = 1.6, clear_ends: int = 0
) -> Strip:
    width = STRETCH[1]
    canvas = cv2.cvtColor(rng.integers(30, 52, (width, length), np.uint8), cv2.COLOR_GRAY2BGR)
    count = int(length * rng.uniform(0.9, 1.4))
    centres = np.c_[rng.uniform(0, length, count), rng.beta(1.4, 1.4, count) * width]
    for centre, radius in zip(centres, 3 + 12 * rng.random(count) ** 2, strict=True):
        lump(canvas, centre, radius, rng)
    objects: list[tuple[str, np.ndarray]] = []
    taken = np.empty((0, 4))
    for _ in range(rng.poisson(1.4 * objects_in_view * length / STRETCH[0])):
        centre, label = rng.uniform((0, 60), (length, width - 60)), str(rng.choice(list(OBJECTS)))
        is_between_ends = clear_ends <= centre[0] <= length - clear_ends
        if is_between_ends and not box_overlaps(np.r_[centre - 45, centre + 45][None], taken).any():
            objects.append((label, OBJECTS[label](canvas, centre, rng)))
            taken = np.vstack([taken, enclose(objects[-1][1])])
    return canvas, objects


def coal_and_gangue(length: int, rng: np.random.Generator) -> Strip:
    """One layer of lumps, as a sorter's feeder spreads them: 25 to 110 mm on a belt of 800."""
    width = STRETCH[1]
    wear = cv2.resize(rng.uniform(70, 100, (8, 3)), (length, width))
    canvas = (rng.normal(wear, 4)[..., None] * [0.97, 1, 0.9]).astype(np.uint8)
    for speck in rng.integers((length, width), size=(length // 2, 2)).tolist():
        cv2.circle(canvas, speck, int(rng.integers(2)), (rng.uniform(30, 110),) * 3, -1)
    lumps, taken = [], np.empty((0, 3))
    for radius in 6 + 18 * rng.random(int(length * rng.uniform(0.08, 0.2))) ** 2:
        centre = rng.uniform((0, 12 + radius), (length, width - 12 - radius))
        if (np.linalg.norm(taken[:, :2] - centre, axis=1) > 0.85 * (taken[:, 2] + radius)).all():
            label, draw = ("coal", lump) if rng.random() < 0.6 else ("gangue", gangue)
            lumps.append((label, draw(canvas, centre, radius, rng)))
            taken = np.vstack([taken, [*centre, radius]])
    return canvas, lumps


def bare_belt(length: int, rng: np.random.Generator) -> Strip:
    """Rubber, streaked by wear, with a few faint smudges that travel."""
    width = STRETCH[1]
    wear = np.random.default_rng(0).normal(0, 5, (width // 8, 1))  # one belt, in every clip
    streaks = cv2.resize(wear, (1, width), interpolation=cv2.INTER_CUBIC)
    return _in_colour(72 + streaks + _mottle(length, 6, rng) * 1.5), []


def fines(length: int, rng: np.random.Generator) -> Strip:
    """Powder or pellets: too fine for the camera to resolve, so the load looks smooth."""
    return _in_colour(105 + _mottle(length, 4, rng) * 2.5), []


def down_the_middle(load: Load, share: float = 0.5) -> Load:
    """A troughed belt carries its load on this share of its width, and its edges run bare."""

    def strip(length: int, rng: np.random.Generator) -> Strip:
        (full, objects), (canvas, _) = load(length, rng), bare_belt(length, rng)
        width = STRETCH[1]
        reach = width * share / 2 + 4 * _mottle(length, 40, rng)
        is_loaded = np.abs(np.arange(width) - width / 2)[:, None] < reach
        for _, outline in objects:  # an object may lie anywhere
            left, top, right, bottom = enclose(outline).clip(0).astype(int).tolist()
            is_loaded[top:bottom, left:right] = True
        canvas[is_loaded] = full[is_loaded]
        return canvas, objects

    return strip


def _mottle(length: int, grain: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((STRETCH[1] // grain, length // grain + 1), "f4")
    return cv2.resize(coarse, (length, STRETCH[1]), interpolation=cv2.INTER_CUBIC)


def _in_colour(grey: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
