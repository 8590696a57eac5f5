"""Says plainly whether a model beats the most-read list."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

_FEWEST_READERS = 10  # with fewer, the interval would be far too narrow
_TASKS = {"pool_ndcg@10": ("at recommending from the live pool", "nDCG@10"), "group_auc": ("within lists", "group AUC")}


class Difference(NamedTuple):
    """The model's mean less trending's, and its 95% interval; None where too few readers were tested."""

    difference: float
    low: float | None
    high: float | None


def difference(own: np.ndarray, rival: np.ndarray, readers: np.ndarray) -> Difference:
    """Paired by request, leaving out NaN. One reader's requests are not independent, so the error is by reader."""
    defined = ~np.isnan(own)
    gain, reader = (own - rival)[defined], np.unique(readers[defined], return_inverse=True)[1]
    mean = float(gain.mean())
    residuals = np.bincount(reader, gain - mean)
    if len(residuals) < _FEWEST_READERS:
        return Difference(mean, None, None)
    error = math.sqrt(np.square(residuals).sum() * len(residuals) / (len(residuals) - 1)) / len(gain)
    return Difference(mean, mean - 1.96 * error, mean + 1.96 * error)


def verdict(differences: Mapping[str, Difference]) -> str:
    """A sentence for each metric."""
    sentences = []
    for metric, (gain, low, high) in differences.items():
        task, name = _TASKS[metric]
        if low is None or high is None:
            outcome, interval = "Not shown to differ from", "too few readers for an interval"
        else:
            outcome = "Better than" if low > 0 else "Worse than" if high < 0 else "Not shown to differ from"
            interval = f"95% interval {low:+.3f} to {high:+.3f}"
        sentences.append(f"{outcome} most-read {task}: {name} {gain:+.3f} ({interval}).")
    return " ".join(sentences)
