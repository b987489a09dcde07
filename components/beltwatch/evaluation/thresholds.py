"""Picks each class's score threshold on validation frames."""

import numpy as np

from beltwatch.evaluation.matches import Ranking

_FEWEST_BOXES = 10
_NOTHING_FOUND = 0.5


def pick_thresholds(rankings: dict[str, Ranking], beta: float) -> dict[str, float]:
    """The threshold with the best F-beta; a class with few boxes takes that of all together."""
    shared = _best(list(rankings.values()), beta) or _NOTHING_FOUND
    return {
        name: (len(ranking.truth_frames) >= _FEWEST_BOXES and _best([ranking], beta)) or shared
        for name, ranking in rankings.items()
    }


def _best(rankings: list[Ranking], beta: float) -> float | None:
    scores = np.concatenate([ranking.scores for ranking in rankings])
    order = np.argsort(-scores, kind="stable")
    hits = np.concatenate([ranking.correct for ranking in rankings])[order].cumsum()
    if not hits.any():
        return None
    boxes = sum(len(ranking.truth_frames) for ranking in rankings)
    f_beta = (1 + beta**2) * hits / (beta**2 * boxes + np.arange(1, len(hits) + 1))
    # Halfway to the next score down, which is as far from both mistakes as can be.
    cut = int(f_beta.argmax())
    return round(float(np.append(scores[order], 0)[cut : cut + 2].mean()), 4)
