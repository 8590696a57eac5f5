"""What is ranked for a reader: the live articles that they have not read, narrowed first where the pool is large."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from newsjax.common.features.features import Features
from newsjax.common.log.log import PADDING, SHOWN
from newsjax.common.log.ragged import offsets_of, padded
from newsjax.common.log.requests import Requests, from_nobody
from newsjax.common.log.sorting import best_first
from newsjax.common.modeling.most_read import MostRead
from newsjax.common.modeling.scorer import FinalScorer, Scorer

AT_ONCE = 500_000  # candidates
_HALF_LIFE_HOURS = 3.0
_SHOWN_HALF_LIFE_HOURS = 0.5
_WORTH_NARROWING = 4  # times the shortlist
_KEPT_SHARE = 0.95  # of the clicks that the freshness term expects


@dataclass
class Candidates:
    """A `prior`, which is the same for all readers, narrows a pool to each reader's `size` best unread articles.

    Attributes:
        most_whole: a pool of up to this many is not narrowed.
        elastic: a shortlist grows until it holds most of the prior's softmax. Where that says little, little is cut.
        pool: what rules have left of the live articles, for requests of one time.
    """

    features: Features
    prior: Scorer | None = None
    size: int = 0
    most_whole: int = 0
    elastic: bool = False
    pool: np.ndarray | None = None
    _latest: tuple[bytes, list[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of_model(cls, features: Features, k: int = 0) -> Candidates:
        """Signals are too costly for a large pool, so a model that reads them gets no more than the shortlist."""
        signals, size = features.signals, max(features.settings.shortlist, k)
        if features.encoding.freshness:
            prior: Scorer = FinalScorer(features, None)
        elif signals and features.schema.exposures and features.settings.shown_list and features.clock.span[1]:
            # It has learned which of the shown articles is clicked, and takes one that is not shown for a rare find.
            shown = MostRead(features, SHOWN, _SHOWN_HALF_LIFE_HOURS)
            return cls(features, shown, max(features.settings.shown_list, k))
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
                width = int(self._ranked(time[None])[1][0]) + 1
            rows = np.arange(start, min(start + max(AT_ONCE // width, 1), len(requests)))
            yield self._offer(requests.without_candidates(rows))
            start += len(rows)

    def _offer(self, requests: Requests) -> Requests:
        times, moment = np.unique(requests.time, return_inverse=True)
        pools, sizes = self._ranked(times)
        width = min(int(sizes.max()) + most_reads(self.features, requests), max(map(len, pools)))
        offsets = offsets_of(np.array([len(pool) for pool in pools]))
        items = padded(np.concatenate(pools), offsets[:-1], offsets[1:], width)
        return unread(self.features, requests, items[moment], sizes[moment])

    def _ranked(self, times: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each time's pool, best first if it must be cut, and how many of it a reader is offered."""
        if self._latest and self._latest[0] == times.tobytes():
            return self._latest[1:]
        pools = [self._pool(time) for time in times]
        sizes = np.array([len(pool) for pool in pools])
        large = np.flatnonzero(sizes > max(self.size, self.most_whole))
        if self.prior and len(large):
            asked = from_nobody(times[large], [pools[index] for index in large])
            for index, scores in zip(large, np.split(self.prior.score(asked), asked.offsets[1:-1]), strict=True):
                order = best_first(scores)
                pools[index], sizes[index] = pools[index][order], self._length(scores[order])
        self._latest = times.tobytes(), pools, sizes
        return pools, sizes

    def _pool(self, time: int) -> np.ndarray:
        return self.features.pools.live_articles(int(time)) if self.pool is None else self.pool

    def _length(self, falling: np.ndarray) -> int:
        if not self.elastic:
            return self.size
        mass = np.cumsum(np.exp(falling - falling[0]), dtype=np.float64)
        return max(self.size, int(np.searchsorted(mass, _KEPT_SHARE * mass[-1])) + 1)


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
