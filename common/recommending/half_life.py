"""Gives the most-read list the half-life that suits a log, so that it is a fair rival."""

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.evaluation.evaluate import Scored
from newsjax.common.evaluation.metrics import per_impression
from newsjax.common.log.requests import concatenate
from newsjax.common.log.splits import HOUR
from newsjax.common.log.tallies import Trend
from newsjax.common.modeling.most_read import count_logits
from newsjax.common.recommending.candidates import Candidates, most_seen
from newsjax.common.recommending.pool_test import pool_figures, pool_requests

_UNTIMED = 6.0  # any would do
_HOURS = (1 / 30, 1 / 12, 1 / 6, 0.5, 1.0, 3.0, 6.0, 12.0, 24.0, 72.0, 168.0)
_RIVALS = 300  # the most-seen articles, among which any half-life finds its top ten


def best_half_life(targets: Targets, channel: str, *, on_pool: bool) -> float:
    """In hours, by validation's pool nDCG@10 or else its group AUC."""
    if on_pool:
        candidates = Candidates(targets.features, most_seen(targets.features), _RIVALS)
        chunks = list(pool_requests(targets, targets.choosing_pool_rows(), candidates))
    else:
        chunks = list(targets.evaluation_requests(targets.choosing_rows()))
    if not chunks or not targets.clock.span[1]:
        return _UNTIMED
    requests = concatenate(chunks)
    trend = Trend(targets.clock, channel, [int(hours * HOUR) for hours in _HOURS])
    sums = trend.at(requests.item, requests.time[requests.owners()])

    def merit(index: int) -> float:
        logits, labels = count_logits(sums[:, index]), requests.columns["label"]
        if on_pool:
            return pool_figures(Scored(logits, labels, requests.offsets, logits[:0]))["pool_ndcg@10"].sum()
        return np.nansum(per_impression(logits, labels, requests.offsets)["group_auc"])

    return _HOURS[max(range(len(_HOURS)), key=merit)]
