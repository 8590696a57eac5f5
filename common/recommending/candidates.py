"""What is ranked for a reader: the live articles that they have not read, narrowed first where the pool is large."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newsjax.common.evaluation.evaluate import finite_scores
from newsjax.common.features.features import Features
from newsjax.common.log.log import PADDING, SHOWN
from newsjax.common.log.ragged import offsets_of, padded, spans
from newsjax.common.log.requests import Requests, from_nobody
from newsjax.common.log.sorting import best_first
from newsjax.common.modeling.most_read import MostRead
from newsjax.common.modeling.scorer import FinalScorer, Scorer

AT_ONCE = 500_000  # candidates
_HALF_LIFE_HOURS = 3.0
_SHOWN_HALF_LIFE_HOURS = 0.5
_WORTH_NARROWING = 4  # times the shortlist
_KEPT_SHARE = 0.95  # of the clicks that the freshness term expects
# What each adds to the freshness term, in choosing finalists. docs/recommending.md says what that keeps.
_FOLLOWING = {"follow.count({},latest,7d)": 4.0, "follow.count({},second,7d)": 2.0}


class _Ranked(NamedTuple):
    """For each of some times."""

    pools: list[np.ndarray]  # best first, if it must be cut
    sizes: np.ndarray  # how many of it a reader is offered
    priors: np.ndarray  # [times, reach], of the first articles of a pool that must be cut


@dataclass
class Candidates:
    """A `prior`, which is the same for all readers, narrows a pool to each reader's `size` best unread articles.

    Attributes:
        most_whole: a pool of up to this many is not narrowed.
        elastic: a shortlist grows until it holds most of the prior's softmax. Where that says little, little is cut.
        reach: so many of the prior's best are ordered anew for each reader, by what followed their latest reads.
        judged: if any, the model scores only so many of the prior's best. The rest follow in the prior's order.
        pool: what rules have left of the live articles, for requests of one time.
    """

    features: Features
    prior: Scorer | None = None
    size: int = 0
    most_whole: int = 0
    elastic: bool = False
    reach: int = 0
    judged: int = 0
    pool: np.ndarray | None = None
    _latest: tuple[bytes, _Ranked] | None = None

    @classmethod
    def of_model(cls, features: Features, k: int = 0) -> Candidates:
        """Signals are too costly for a large pool, so a model that reads them gets no more than the shortlist."""
        signals, size = features.signals, max(features.settings.shortlist, k)
        if features.encoding.freshness:
            prior: Scorer = FinalScorer(features, None)
            finalists = max(features.settings.finalists or size, k)
            if signals and finalists < size and set(_following(features)) <= set(signals.names):
                return cls(features, prior, finalists, most_whole=size, reach=size)
        elif signals and features.schema.exposures and features.settings.shown_list and features.clock.span[1]:
            # It has learned which of the shown articles is clicked, and takes one that is not shown for a rare find.
            shown = MostRead(features, SHOWN, _SHOWN_HALF_LIFE_HOURS)
            return cls(features, shown, max(features.settings.shown_list, k), judged=features.settings.shown_list)
        elif signals and features.clock.span[1]:
            prior = most_seen(features)
        else:
            return cls(features)
        return cls(features, prior, size, _WORTH_NARROWING * size, elastic=not signals)

    def offered(self, requests: Requests) -> Iterator[Requests]:
        """The requests in order and in chunks, each with its candidates."""
        start = 0
        while start < len(requests):
            time = requests.time[start]
            width = max(len(self._pool(time)), 1)
            if self.prior and (requests.time == time).all():  # the whole pool is then scored only once
                width = max(int(self._ranked(time[None]).sizes[0]), self.reach) + 1
            rows = np.arange(start, min(start + max(AT_ONCE // width, 1), len(requests)))
            yield self._offer(requests.without_candidates(rows))
            start += len(rows)

    def scores(self, scorer: Scorer, offered: Requests) -> np.ndarray:
        """Of a chunk of `offered`. Those that are not judged tie with the worst that is."""
        if not self.judged:
            return finite_scores(scorer, offered)
        start = offered.offsets[:-1]
        places, offsets = spans(start, np.minimum(start + self.judged, offered.offsets[1:]))
        judged, worst = offered.offering(offsets, offered.item[places]), np.full(len(offered), np.inf, np.float32)
        own = finite_scores(scorer, judged)
        np.minimum.at(worst, judged.owners(), own)
        scores = worst[offered.owners()]
        scores[places] = own
        return scores

    def _offer(self, requests: Requests) -> Requests:
        times, moment = np.unique(requests.time, return_inverse=True)
        pools, sizes, priors = self._ranked(times)
        lengths = np.array([len(pool) for pool in pools])
        width = min(max(int(sizes.max()) + most_reads(self.features, requests), self.reach), lengths.max())
        offsets = offsets_of(lengths)
        items_RN = padded(np.concatenate(pools), offsets[:-1], offsets[1:], width)[moment]
        if self.reach and len(rows := np.flatnonzero((sizes < lengths)[moment])):
            readers, best_RN = requests.without_candidates(rows), items_RN[rows, : self.reach]
            items_RN[rows, : self.reach] = self._in_own_order(readers, best_RN, priors[moment[rows]])
        return unread(self.features, requests, items_RN, sizes[moment])

    def _in_own_order(self, requests: Requests, items_RN: np.ndarray, priors_RN: np.ndarray) -> np.ndarray:
        asked = requests.offering(np.arange(len(requests) + 1) * self.reach, items_RN.ravel())
        weights = np.array(list(_FOLLOWING.values()), np.float32)
        lifts = self.features.named_signals(_following(self.features)).reduced(asked, lambda values: weights @ values)
        return np.take_along_axis(items_RN, best_first(priors_RN + lifts.reshape(items_RN.shape)), 1)

    def _ranked(self, times: np.ndarray) -> _Ranked:
        if self._latest and self._latest[0] == times.tobytes():
            return self._latest[1]
        pools = [self._pool(time) for time in times]
        sizes, priors = np.array([len(pool) for pool in pools]), np.zeros((len(times), self.reach), np.float32)
        most_unordered = self.judged or max(self.size, self.most_whole)  # the prior has no say in such a pool
        large = np.flatnonzero(sizes > most_unordered)
        if self.prior and len(large):
            asked = from_nobody(times[large], [pools[index] for index in large])
            for index, scores in zip(large, np.split(self.prior.score(asked), asked.offsets[1:-1]), strict=True):
                order = best_first(scores)
                pools[index], sizes[index] = pools[index][order], self._length(scores, order)
                priors[index] = scores[order[: self.reach]]
        self._latest = times.tobytes(), _Ranked(pools, sizes, priors)
        return self._latest[1]

    def _pool(self, time: int) -> np.ndarray:
        return self.features.pools.live_articles(int(time)) if self.pool is None else self.pool

    def _length(self, scores: np.ndarray, order: np.ndarray) -> int:
        if not self.elastic:
            return self.size
        mass = np.cumsum(np.exp(scores[order] - scores[order[0]]), dtype=np.float64)
        return max(self.size, int(np.searchsorted(mass, _KEPT_SHARE * mass[-1])) + 1)


def _following(features: Features) -> list[str]:
    return [name.format(features.log.target) for name in _FOLLOWING]


def most_seen(features: Features) -> Scorer:
    """Of late, by exposures where they are logged and else by reads."""
    return MostRead(features, SHOWN if features.schema.exposures else features.log.target, _HALF_LIFE_HOURS)


def most_reads(features: Features, requests: Requests) -> int:
    """No reader of these has read more articles."""
    past = features.clock.reads(requests)
    return int((past.stop - past.start).max(initial=0))


def unread(features: Features, requests: Requests, items_RN: np.ndarray, most_R: np.ndarray) -> Requests:
    """Offers each request the first so many of its row that its reader had not read."""
    kept = (items_RN != PADDING) & ~features.clock.has_read_any(requests, items_RN)
    kept &= kept.cumsum(1) <= most_R[:, None]
    return requests.offering(offsets_of(kept.sum(1)), items_RN[kept])
