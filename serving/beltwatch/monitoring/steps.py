"""How a box on the belt has moved between two looks. The belt in view spans 0..1."""

from typing import NamedTuple

import numpy as np

SLACK = 0.03  # by which a model's boxes waver
_EDGE = 0.025  # a side this near the view's edge is where the view ends, not the object
_SIZE_SLACK = 0.4  # of a box's shorter side, since a model may box more or less of an object
_UNMEASURED = 0.1  # added where a step cannot be told, so that a measured match wins
_SIDEWAYS = 0.3  # of a shift: in a view that is not rectified, lanes are not parallel


class Guess(NamedTuple):
    shift: np.ndarray
    doubt: float  # the share of the shift by which it may be wrong
    penalty: np.ndarray | float  # for being unlikely; it may differ by box


def is_cut(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] < _EDGE, boxes[..., 2:] > 1 - _EDGE], axis=-1)


def step_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """By the sides that both show. NaN on an axis where they share none."""
    shown = ~(is_cut(before) | is_cut(after))
    moves, count = (after - before) * shown, shown[..., :2] + shown[..., 2:].astype(float)
    return (moves[..., :2] + moves[..., 2:]) / np.where(count, count, np.nan)


def growth_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The log of how much a box has grown or shrunk, on the axes where both are whole."""
    cut = is_cut(before) | is_cut(after)
    ratios = (_sides(after) + SLACK) / (_sides(before) + SLACK)
    return np.abs(np.log(ratios) * ~(cut[..., :2] | cut[..., 2:])).sum(axis=-1)


def least_errors(before: np.ndarray, boxes: np.ndarray, guesses: list[Guess]) -> np.ndarray:
    """For each of the boxes, by how much its best guess is wrong. Infinite if none will do."""
    shifts = np.array([guess.shift for guess in guesses])[:, None]  # [guesses, 1, 2]
    lengths = np.linalg.norm(shifts, axis=2)
    slack = SLACK + np.array([[guess.doubt] for guess in guesses]) * lengths
    own_slack = _SIZE_SLACK * np.minimum(_sides(boxes), _sides(before)).min(axis=1)

    steps = step_between(before, boxes)
    misses = np.nan_to_num(steps - shifts)  # [guesses, boxes, 2]
    errors = np.linalg.norm(misses, axis=2)
    sideways = abs(misses[..., 0] * shifts[..., 1] - misses[..., 1] * shifts[..., 0])
    is_in_lane = sideways <= (SLACK + _SIDEWAYS * lengths + own_slack) * lengths
    low, high = before[:2] + shifts - slack[..., None], before[2:] + shifts + slack[..., None]
    is_in_reach = ((boxes[:, 2:] > low) & (boxes[:, :2] < high)).all(axis=2)
    fits = (errors <= slack + own_slack) & is_in_lane & is_in_reach
    penalties = np.array([np.broadcast_to(guess.penalty, len(boxes)) for guess in guesses])
    return np.where(fits, errors + penalties, np.inf).min(axis=0) + _UNMEASURED * np.isnan(
        steps
    ).any(axis=1)


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]
