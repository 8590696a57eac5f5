"""Gives the most-read list the half-life that suits a log, so that it is a fair rival."""

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.evaluation.evaluate import Scored
from newsjax.common.evaluation.metrics import per_impression
from newsjax.common.log.requests import concatenate
from newsjax.common.log.splits import HOUR, VALID
from newsjax.common.log.trends import Trend
from newsjax.common.recommending.candidates import Candidates, most_seen
from newsjax.common.recommending.pool_test import pool_figures, pool_requests

WITHOUT_VALIDATION = 6.0
_HOURS = (1 / 30, 1 / 12, 1 / 6, 0.5, 1.0, 3.0, 6.0, 12.0, 24.0, 72.0, 168.0)
_RIVALS = 300  # the most-seen articles, among which any half-life finds its top ten


def best_half_life(targets: Targets, channel: str) -> float:
    """In hours, by validation: on the pool where only clicks are logged, and else by the impressions' group AUC."""
    if targets.judged_on_pool:
        candidates = Candidates(targets.features, most_seen(targets.features), _RIVALS)
        chunks = list(pool_requests(targets, targets.pool_rows(VALID), candidates))
    else:
        chunks = list(targets.evaluation_requests(targets.evaluation_rows(VALID)))
    if not chunks or not targets.clock.span[1]:
        return WITHOUT_VALIDATION
    requests = concatenate(chunks)
    trend = Trend(targets.clock, channel, [int(hours * HOUR) for hours in _HOURS])
    sums = trend.at(requests.item, requests.time[requests.owners()])

    def merit(index: int) -> float:
        logits, labels = np.log(sums[:, index] + np.float32(0.01)), requests.columns["label"]
        if targets.judged_on_pool:
            return pool_figures(Scored(logits, labels, requests.offsets, logits[:0]))["pool_ndcg@10"].sum()
        return np.nansum(per_impression(logits, labels, requests.offsets)["group_auc"])

    return _HOURS[max(range(len(_HOURS)), key=merit)]
