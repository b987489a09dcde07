"""Finds frames that show almost the same picture."""

from collections.abc import Sequence

import numpy as np

_NEAR_COPY = 0.25  # of the difference between two frames taken at random


def near_copies(thumbnails: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs whose thumbnails hardly differ. Relative, because most of a frame never changes."""
    from scipy.spatial import KDTree

    pixels = np.frombuffer(bytes.fromhex("".join(thumbnails)), np.uint8).astype(np.float32)
    pixels = pixels.reshape(len(thumbnails), -1)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels -= pixels.mean(axis=0)

    def difference(others: np.ndarray) -> np.ndarray:
        gaps = pixels[others]
        gaps -= pixels
        return np.abs(gaps, out=gaps).max(axis=1)

    rng = np.random.default_rng(0)
    typical = np.median([difference(rng.permutation(len(pixels))) for _ in range(3)])
    limit = max(1.0, _NEAR_COPY * float(typical))
    axes = np.linalg.eigh(pixels.T @ pixels)[1][:, -12:]
    summary, count = pixels @ axes, min(8, len(pixels))
    _, nearest = KDTree(summary).query(summary, k=range(1, count + 1), eps=2, workers=-1)
    previous = np.arange(-1, len(pixels) - 1).clip(0)
    return [
        (int(index), int(others[index]))
        for others in [*nearest.T, previous]
        for index in np.flatnonzero(difference(others) <= limit)
        if index != others[index]
    ]
