"""Scores labelled requests and sums the scores up."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from newsjax.common.evaluation import metrics
from newsjax.common.log.ragged import offsets_of
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import Scorer


class Scored(NamedTuple):
    """Flat over the candidates, with each impression's at `offsets`."""

    logits: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray
    truth: np.ndarray  # true click probabilities; empty unless the log is simulated


def comparable(labels: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether some impression holds both a click and a non-click."""
    clicks = np.diff(offsets_of(labels)[offsets])
    return bool(((clicks > 0) & (clicks < np.diff(offsets))).any())


def finite_scores(scorer: Scorer, requests: Requests) -> np.ndarray:
    scores = scorer.score(requests)
    if not np.isfinite(scores).all():
        raise FloatingPointError("The model gave a score that is not finite.")
    return scores


def score_all(scorer: Scorer, chunks: Iterable[Requests]) -> Scored:
    nothing = np.zeros(0, np.float32)
    parts = [(nothing, np.zeros(0, bool), np.zeros(0, np.int64), nothing)]
    for chunk in chunks:
        labels, truth = chunk.columns["label"], chunk.columns.get("truth", nothing)
        parts.append((finite_scores(scorer, chunk), labels, np.diff(chunk.offsets), truth))
    logits, labels, lengths, truth = map(np.concatenate, zip(*parts, strict=True))
    return Scored(logits, labels, offsets_of(lengths), truth)


def choose_threshold(scored: Scored) -> float:
    """The probability that gives the best F1."""
    return float(probability(np.float32(metrics.best_threshold(scored.logits, scored.labels))))


def summarise(scored: Scored, threshold: float | None, retrieval_ks: Sequence[int]) -> dict[str, float]:
    """Pooled metrics, and the means of those of each impression. Without a threshold there is no F1."""
    logits, labels, offsets, _ = scored
    means = {
        name: np.nanmean(each) for name, each in metrics.per_impression(logits, labels, offsets, retrieval_ks).items()
    }
    summary = {"auc": metrics.auc(logits, labels), "group_auc": means.pop("group_auc")}
    if threshold is not None:
        summary["f1"] = metrics.f1(logits, labels, float(np.float32(_logit(threshold))))
    summary |= {"logloss": metrics.logloss(logits, labels), **means}
    summary |= {"mean_score": probability(logits).mean(), "click_rate": labels.mean()}
    return {name: float(value) for name, value in summary.items()}


def bounds(scored: Scored, retrieval_ks: Sequence[int]) -> dict[str, dict[str, float]]:
    """For a simulated log: what one constant score gets, and what the true probabilities get."""
    if not len(scored.truth):
        return {}
    guesses = {"chance": np.full_like(scored.truth, scored.labels.mean()), "ceiling": scored.truth}
    logits = {name: _logit(guess).astype(np.float32) for name, guess in guesses.items()}
    return {name: summarise(scored._replace(logits=one), None, retrieval_ks) for name, one in logits.items()}


def probability(logits: np.ndarray | np.floating) -> np.ndarray:
    """In float64, where distinct logits of any usual size stay distinct."""
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def _logit(probability: np.ndarray | float) -> np.ndarray:
    kept = np.clip(np.asarray(probability, np.float64), math.ulp(0), 1 - math.ulp(1))
    return np.log(kept) - np.log1p(-kept)
