"""The seeded plan of a training: for each epoch, which frames, each under which transform."""

import numpy as np

from beltwatch.augment.mvda import draw_mvda
from beltwatch.config.schema import Augment
from beltwatch.data.frames import FrameSet
from beltwatch.vision.geometry import Size, scaling, translation

# `matrix` maps the view to the augmented picture; `seed` draws its pasted objects and its light.
STEP = np.dtype([("frame", "<u4"), ("matrix", "<f4", (3, 3)), ("seed", "<u4")])
_SWAP_AXES = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1.0]])


def make_plan(frames: FrameSet, settings: Augment, size: Size, epochs: int) -> np.ndarray:
    """Steps [epochs, frames]. An epoch's steps do not depend on how many epochs follow."""
    count = len(frames.frames)
    share = np.cumsum(_frame_weights(frames, settings.balance))
    plan = np.zeros((epochs, count), STEP)
    for epoch, steps in enumerate(plan):
        rng = np.random.default_rng([settings.seed, epoch])
        # Evenly spaced draws: with equal weights, every frame comes exactly once.
        picks = np.searchsorted(share, (np.arange(count) + rng.random()) * share[-1] / count)
        steps["frame"] = rng.permutation(picks)
        steps["matrix"] = [_draw_matrix(settings, size, rng) for _ in range(count)]
        steps["seed"] = rng.integers(2**32, size=count)
    return plan


def _frame_weights(frames: FrameSet, balance: float) -> np.ndarray:
    """A frame counts as much as its rarest class asks."""
    class_ids = [frames.class_ids(frame) for frame in frames.frames]
    counts = np.bincount(np.concatenate(class_ids), minlength=len(frames.classes)).clip(1)
    rarity = np.minimum((counts.max() / counts) ** balance, 4)
    return np.array([rarity[ids].max(initial=1) for ids in class_ids])


def _draw_matrix(settings: Augment, size: Size, rng: np.random.Generator) -> np.ndarray:
    stretch = settings.stretch ** rng.uniform(-1, 0.8, 2)
    shift = 0.0
    # Seen along the belt, a polygon drawn a little past the load squeezes it far towards one end.
    if settings.squeeze and rng.random() < settings.squeeze:
        stretch[0] = rng.uniform(0.55, 0.85)
        shift = rng.choice([-1, 1]) * (1 - stretch[0]) * size[0] / 2
    if settings.flip:
        stretch *= rng.choice([-1, 1], 2)
    pose = translation(shift, 0) @ scaling(*stretch)
    if rng.random() < settings.quarter_turn:
        fit = (size[1] / size[0]) ** 0.5
        pose = scaling(1, fit) @ _SWAP_AXES @ pose
    centre = translation(size[0] / 2, size[1] / 2)
    return centre @ draw_mvda(settings.mvda, size, rng) @ pose @ np.linalg.inv(centre)
