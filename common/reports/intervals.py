"""Paired bootstrap intervals, over both the test's readers and the seeds."""

import functools
from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000


def paired_interval(own: Sequence[np.ndarray], other: Sequence[np.ndarray]) -> tuple[float, float, float]:
    """The difference of two rows' means and its 95% interval, from each seed's totals [2, groups] on one test.

    A resample draws groups of readers, the same for both rows, and then each row's seeds.
    """
    rng, means, draws = np.random.default_rng(1), [], []
    weights_RG = _weights(own[0].shape[1])
    for seeds in (own, other):
        sums_GS, counts_GS = np.stack(seeds, -1)
        means.append((sums_GS.sum(0) / counts_GS.sum(0)).mean())
        with np.errstate(invalid="ignore"):  # a resample may miss every reader of a small slice
            scores_RS = (weights_RG @ sums_GS) / (weights_RG @ counts_GS)
        count, centre_R = len(seeds), scores_RS.mean(1)
        drawn_R = np.take_along_axis(scores_RS, rng.integers(count, size=scores_RS.shape), 1).mean(1)
        # Resampling n values understates their mean's variance by (n - 1) / n, which for three seeds is a third.
        draws.append(centre_R + (drawn_R - centre_R) * np.sqrt(count / max(count - 1, 1)))
    low, high = np.nanquantile(draws[0] - draws[1], [0.025, 0.975])
    return float(means[0] - means[1]), float(low), float(high)


@functools.lru_cache(1)
def _weights(groups: int) -> np.ndarray:
    return np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES).astype(float)
