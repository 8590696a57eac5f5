"""Every metric as a mean over impressions, summed by group of readers: all that a bootstrap needs, at a fixed size."""

from collections.abc import Mapping, Sequence

import numpy as np

from newsjax.common.evaluation import metrics
from newsjax.common.evaluation.evaluate import Scored, comparable, probability
from newsjax.common.log.ragged import row_numbers, spans

GROUPS = 500


def per_impression(scored: Scored, threshold: float, retrieval_ks: Sequence[int]) -> dict[str, np.ndarray]:
    """Values whose mean, leaving out NaN, is the metric.

    A pooled metric is no mean, so an impression's value is the metric plus the impression's influence on it. Means of
    these follow the metric itself under resampling, to first order. For AUC that is DeLong's decomposition.
    """
    logits, labels, offsets, _ = scored
    count, owner = len(offsets) - 1, row_numbers(offsets)

    def influence(numerators: np.ndarray, denominators: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = numerators.sum() / denominators.sum()
        return ratio, count * np.bincount(owner, numerators - ratio * denominators, count) / denominators.sum()

    def share_below(others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(logits, "left") + others.searchsorted(logits, "right")) / (2 * len(others))

    auc, of_clicks = influence(share_below(logits[~labels]) * labels, labels)
    of_others = influence((1 - share_below(logits[labels])) * ~labels, ~labels)[1]
    predicted = probability(logits) >= threshold
    f1 = influence(2.0 * (predicted & labels), predicted + labels.astype(float))
    logloss = influence(np.logaddexp(0, np.where(labels, -logits, logits), dtype=float), np.ones(len(labels)))
    pooled = {"auc": auc + of_clicks + of_others, "f1": f1[0] + f1[1], "logloss": logloss[0] + logloss[1]}
    for name, values in (("mean_score", probability(logits)), ("click_rate", labels.astype(float))):
        pooled[name] = sum(influence(values, np.ones(len(labels))))
    return pooled | metrics.per_impression(logits, labels, offsets, retrieval_ks)


def reader_groups(readers: np.ndarray) -> np.ndarray:
    """Deals the impressions' readers into at most GROUPS, at random but the same way for the same readers."""
    distinct, index = np.unique(readers, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[index] % GROUPS


def totals(
    scored: Scored, groups: np.ndarray, slices: Mapping[str, np.ndarray], threshold: float, retrieval_ks: Sequence[int]
) -> dict[str, np.ndarray]:
    """By `slice/metric`: [2, groups], the sum of the values and their number. A slice with no contest is left out."""
    found = {}
    for name, mask in slices.items():
        rows = np.flatnonzero(mask)
        index, offsets = spans(scored.offsets[rows], scored.offsets[rows + 1])
        part = scored._replace(logits=scored.logits[index], labels=scored.labels[index], offsets=offsets)
        if comparable(part.labels, offsets):
            for metric, values in per_impression(part, threshold, retrieval_ks).items():
                sums = (np.nan_to_num(values), ~np.isnan(values))
                found[f"{name}/{metric}"] = np.stack([np.bincount(groups[rows], one, groups.max() + 1) for one in sums])
    return found
