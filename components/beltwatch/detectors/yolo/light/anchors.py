"""Anchor sizes in pixels: three for each head, smallest first."""

import numpy as np
from scipy.cluster.vq import kmeans

# Section 2.3.2. The last nine are YOLOv5's own.
PAPER_ANCHORS = [
    *([5, 6], [8, 14], [15, 11]),
    *([10, 13], [16, 30], [33, 23]),
    *([30, 61], [62, 45], [59, 119]),
    *([116, 90], [156, 198], [373, 326]),
]


def fit_anchors(sizes: np.ndarray, count: int) -> np.ndarray:
    """k-means of box sizes [N, 2] on a log scale, since a match is judged by ratio."""
    if not len(sizes):
        return np.array(PAPER_ANCHORS[-count:], float)
    rng = np.random.default_rng(0)
    # Jitter, so that a handful of boxes still gives `count` different anchors.
    points = np.log(rng.choice(sizes.clip(2), 4000)) + rng.normal(0, 0.1, (4000, 2))
    anchors = np.exp(np.resize(kmeans(points, count, iter=5, seed=0)[0], (count, 2)))
    return anchors[anchors.prod(axis=1).argsort()].round(1)
