"""Two numbers that held-out requests set for each checkpoint: the model's weight beside freshness, and a shift."""

import numpy as np

from newsjax.common.evaluation.evaluate import Scored, probability
from newsjax.common.evaluation.metrics import logloss
from newsjax.common.log.ragged import row_numbers

_WEIGHTS = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0, 1.25)
_WIDEST_SHIFT = 64.0
_HALVINGS = 24


def best_shift(logits: np.ndarray, labels: np.ndarray) -> float:
    """The one that makes the mean score the click rate, which is also the one with the least log loss."""
    if labels.all() or not labels.any():
        return 0.0
    shift, step = 0.0, _WIDEST_SHIFT
    for _ in range(_HALVINGS):
        step /= 2
        shift += step if probability(logits + np.float32(shift)).sum() < labels.sum() else -step
    return shift


def best_weight(own: Scored, freshness: np.ndarray, *, rates: bool) -> float:
    """Under which the clicks are likeliest: one by one if the scores are `rates`, else each within its list.

    A model that has memorised its training clicks is too sure of itself, and at full weight would spoil freshness.
    """

    def loss(weight: float) -> float:
        logits = freshness + np.float32(weight) * own.logits
        if rates:
            return logloss(logits + np.float32(best_shift(logits, own.labels)), own.labels)
        return _listwise(logits, own.labels, own.offsets)

    return min(_WEIGHTS, key=loss)


def _listwise(logits: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> float:
    owner = row_numbers(offsets)
    totals = np.bincount(owner, np.exp(logits.astype(np.float64)))
    return float((np.log(totals[owner[labels]]) - logits[labels]).sum())
