"""Metrics of flat `scores` (float32 logits) and `labels` (bool), pooled or for each impression.

Tied scores give the exact mean over every order of the tie, so the order of candidates never changes a result.
A metric that is undefined is NaN. A NaN score raises ValueError: it has no rank, and to skip it would flatter a model.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from newsjax.common.log.ragged import offsets_of
from newsjax.common.log.sorting import falling_bits


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """The share of all (click, non-click) pairs where the click scores higher, a tie counting a half.

    NaN without a click or without a non-click.
    """
    clicks, others = _sorted_classes(scores, labels)
    if not len(clicks) or not len(others):
        return math.nan
    half_wins = others.searchsorted(clicks, "left").sum() + others.searchsorted(clicks, "right").sum()
    return int(half_wins) / (2 * len(clicks) * len(others))


def logloss(logits: np.ndarray, labels: np.ndarray) -> float:
    """The mean of -y ln p - (1 - y) ln(1 - p), for p = sigmoid(logit), which is never clipped. NaN if empty."""
    logits, labels = _checked(logits, labels)
    if not len(logits):
        return math.nan
    error = np.where(labels, -logits, logits)
    # Softplus, written out because np.logaddexp is not vectorised.
    return float((np.maximum(error, 0) + np.log1p(np.exp(-np.abs(error)))).mean(dtype=np.float64))


def f1(scores: np.ndarray, labels: np.ndarray, threshold: float) -> float:
    """2 hits / (predicted + clicks), where a click is predicted if score >= threshold.

    NaN if the threshold is NaN, or if there is neither a click nor a predicted one.
    """
    scores, labels = _checked(scores, labels)
    predicted = scores >= threshold
    total = int(np.count_nonzero(predicted) + np.count_nonzero(labels))
    if not total or math.isnan(threshold):
        return math.nan
    return 2 * int(np.count_nonzero(predicted & labels)) / total


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The score at which `f1` is greatest; the lowest one if several are as good. NaN without a click."""
    clicks, others = _sorted_classes(scores, labels)
    if not len(clicks):
        return math.nan
    # Only clicks' scores need trying: lowering a threshold past non-clicks alone adds nothing but false alarms.
    hits = len(clicks) - clicks.searchsorted(clicks)
    false_alarms = len(others) - others.searchsorted(clicks)
    return float(clicks[np.argmax(hits / (hits + false_alarms + len(clicks)))])


def per_impression(
    scores: np.ndarray, labels: np.ndarray, offsets: np.ndarray, retrieval_ks: Sequence[int] = ()
) -> dict[str, np.ndarray]:
    """One value for each impression `offsets[i]:offsets[i + 1]`, NaN where it lacks a click or a non-click.

    For an impression with P clicks, where ranks start at 1 with the highest score and sums are over the clicks:

    - group_auc: `auc` within the impression.
    - mrr: sum(1 / rank) / P. This is MIND's, which counts every click and not only the first.
    - ndcg@5, ndcg@10: sum(1 / log2(1 + rank), for rank <= k), over the same sum for the best order.
    - hr@k, for each of `retrieval_ks`: 1 if any click has rank <= k, else 0.
    - map@k, likewise: sum(clicks up to this rank / rank, for rank <= k) / min(P, k), the standard average precision.
    """
    scores, labels = _checked(scores, labels)
    if offsets[0] != 0 or offsets[-1] != len(scores):
        raise ValueError(f"Offsets run from {offsets[0]} to {offsets[-1]}, but there are {len(scores)} scores.")
    if any(k < 1 for k in retrieval_ks):
        raise ValueError(f"A cut-off must be at least 1, but retrieval_ks is {retrieval_ks}.")

    row, ties = _rank_clicks(scores, labels, offsets)
    sizes = np.diff(offsets)
    all_clicks = np.bincount(row, minlength=len(sizes))
    defined = (all_clicks > 0) & (all_clicks < sizes)
    ties = _Ties(*(column[defined[row]] for column in ties))
    clicks, others = all_clicks[defined], (sizes - all_clicks)[defined]
    starts = offsets_of(clicks)[:-1]

    def total(of_each_click: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_each_click, starts)

    ranks = np.arange(1, sizes.max(initial=0) + 1)
    harmonic = _running_sum(1 / ranks)
    lost_pairs = total(ties.above + (ties.size + 1) / 2) - clicks * (clicks + 1) / 2
    found = {"group_auc": 1 - lost_pairs / (clicks * others), "mrr": total(ties.mean(harmonic)) / clicks}
    for k in (5, 10):
        gain = _running_sum((ranks <= k) / np.log2(1 + ranks))
        found[f"ndcg@{k}"] = total(ties.mean(gain)) / gain[clicks]
    for k in retrieval_ks:
        found[f"hr@{k}"] = 1 - np.multiply.reduceat(ties.miss(k), starts)
        found[f"map@{k}"] = total(ties.precision(k, harmonic)) / np.minimum(clicks, k)

    results = {name: np.full(len(sizes), np.nan) for name in found}
    for name, values in found.items():
        results[name][defined] = values
    return results


class _Ties(NamedTuple):
    """For each click, the candidates of its impression that share its score. It may hold any of their ranks."""

    above: np.ndarray  # candidates that score higher
    size: np.ndarray  # candidates in the tie, itself included
    clicks_above: np.ndarray
    clicks: np.ndarray  # clicks in the tie, itself included
    turn: np.ndarray  # numbers the tie's clicks from 0

    def mean(self, running: np.ndarray) -> np.ndarray:
        """The expectation of f(rank), given running[r] = f(1) + ... + f(r)."""
        return (running[self.above + self.size] - running[self.above]) / self.size

    def within(self, k: int) -> np.ndarray:
        """How many of the tie's ranks are in the top k."""
        return np.clip(k - self.above, 0, self.size)

    def miss(self, k: int) -> np.ndarray:
        """The chance of falling outside the top k, given that the tie's earlier clicks did."""
        free = self.size - self.turn
        return np.maximum(free - self.within(k), 0) / free

    def precision(self, k: int, harmonic: np.ndarray) -> np.ndarray:
        """The expectation of the precision at the click's rank, which counts as 0 past k.

        At the tie's i-th rank it is (clicks_above + 1 + (i - 1) share) / (above + i), where `share` is the chance
        that another of the tie is a click. Summing over i leaves a difference of harmonic numbers.
        """
        share, within = (self.clicks - 1) / np.maximum(self.size - 1, 1), self.within(k)
        reciprocals = harmonic[self.above + within] - harmonic[self.above]
        return ((self.clicks_above + 1 - share * (self.above + 1)) * reciprocals + share * within) / self.size


def _rank_clicks(scores: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, _Ties]:
    """Each click's impression and tie, in order of impression and then of falling score."""
    # Sorting one key, the impression above the score's bits, is many times faster than np.lexsort.
    keys = np.repeat(np.arange(len(offsets) - 1, dtype=np.int64) << 32, np.diff(offsets))
    keys |= falling_bits(scores)
    clicks = np.sort(keys[labels])
    keys.sort()

    row = clicks >> 32
    first, first_click = keys.searchsorted(clicks), clicks.searchsorted(clicks)
    return row, _Ties(
        above=first - offsets[row],
        size=keys.searchsorted(clicks, "right") - first,
        clicks_above=first_click - row.searchsorted(row),
        clicks=clicks.searchsorted(clicks, "right") - first_click,
        turn=np.arange(len(clicks)) - first_click,
    )


def _running_sum(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(values)])


def _sorted_classes(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The clicks' scores and the non-clicks', each rising."""
    scores, labels = _checked(scores, labels)
    return np.sort(scores[labels]), np.sort(scores[~labels])


def _checked(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = np.asarray(scores, np.float32), np.asarray(labels, bool)
    if scores.ndim != 1 or scores.shape != labels.shape:
        raise ValueError(f"Scores and labels must be flat and of one length, not {scores.shape} and {labels.shape}.")
    if np.isnan(scores).any():
        raise ValueError(f"{np.isnan(scores).sum()} of {len(scores)} scores are NaN.")
    return scores, labels
