"""Retrieval's real task: finding the click among every live article, beside the trending list."""

from collections.abc import Sequence

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.log.log import PADDING
from newsjax.common.log.ragged import offsets_of, row_numbers
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.log.splits import HOUR
from newsjax.common.log.trends import Trend
from newsjax.common.modeling.scorer import Scorer

_REQUESTS = 500
_AT_ONCE = 50
_TRENDING_HALF_LIFE = 6 * HOUR


def unread_pools(targets: Targets, requests: Requests) -> Requests:
    """The requests, each offered every article that is live at its time and that its reader had not read."""
    pools = [targets.features.pools.live_articles(int(time)) for time in requests.time]
    offsets, item = offsets_of(np.array([len(pool) for pool in pools])), np.concatenate(pools)
    owner = row_numbers(offsets)
    unread = ~targets.clock.has_read(requests.user[owner], item, requests.time[owner])
    return requests.offering(offsets_of(unread)[offsets], item[unread])


def pool_recall(scorer: Scorer, targets: Targets, rows: np.ndarray, ks: Sequence[int]) -> dict[str, float]:
    """`recall@k` and `trending_recall@k` on a sample of targets. A click on an article that was not live is a miss."""
    rows = np.sort(np.random.default_rng(targets.settings.seed).permutation(rows)[:_REQUESTS])
    requests = concatenate(list(targets.evaluation_requests(rows)))
    clicked = np.full(len(requests), PADDING)
    clicked[requests.owners()[requests.columns["label"]]] = requests.item[requests.columns["label"]]
    asked = np.flatnonzero(clicked != PADDING)
    trend = Trend(targets.clock, targets.log.target, [_TRENDING_HALF_LIFE])

    hits = {"recall": np.zeros(len(ks)), "trending_recall": np.zeros(len(ks))}
    for chunk in np.split(asked, range(_AT_ONCE, len(asked), _AT_ONCE)):
        pools = unread_pools(targets, requests.without_candidates(chunk))
        owner = pools.owners()
        found = np.flatnonzero(pools.item == clicked[chunk][owner])
        for name, scores in zip(
            hits, (scorer.score(pools), trend.at(pools.item, pools.time[owner])[:, 0]), strict=True
        ):
            own = np.full(len(chunk), np.nan, np.float32)
            own[owner[found]] = scores[found]
            above, level = (
                np.bincount(owner, beats, len(chunk))[owner[found], None]
                for beats in (scores > own[owner], scores == own[owner])
            )
            hits[name] += ((np.array(ks) - above) / level).clip(0, 1).sum(0)  # the expectation over ties
    return {f"{name}@{k}": float(count / len(asked)) for name in hits for k, count in zip(ks, hits[name], strict=True)}
