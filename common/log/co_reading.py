"""Collaborative filtering as of a request: which articles are read together, and which readers read alike."""

from typing import NamedTuple

import numpy as np

from newsjax.common.errors import UserError
from newsjax.common.log.clock import Clock
from newsjax.common.log.ragged import bisect, offsets_of, reversed_ends
from newsjax.common.log.requests import Requests
from newsjax.common.log.sorting import sort_rows
from newsjax.common.log.splits import DAY, HOUR, MINUTE
from newsjax.common.log.trends import Tally

NEIGHBOURS = 16  # a read meets this many before it, and a request looks at this many of the latest
HALF_LIVES = (7 * DAY, 90 * DAY)  # of meetings
PACES = (MINUTE, 10 * MINUTE, HOUR, DAY, 7 * DAY, 60 * DAY)  # half-lives of first reads
MOST_READS = 10_000_000
_PRIOR = 2.5  # reads, added to each side of a cosine


class Affinities(NamedTuple):
    cosines: np.ndarray  # [candidates, NEIGHBOURS, HALF_LIVES]
    own: np.ndarray  # [candidates, PACES] first reads of the one that is asked about
    others: np.ndarray  # [candidates, NEIGHBOURS] and of each of the others, at the slowest pace


class Meetings:
    """How often two members have come close together in one group: articles in a reader's reads, or the reverse."""

    def __init__(self, group: np.ndarray, member: np.ndarray, time: np.ndarray) -> None:
        """The reads are sorted by group and time."""
        keys, times = [], []
        for back in range(1, NEIGHBOURS + 1):
            met = group[back:] == group[:-back]
            keys.append(_pair(member[back:][met], member[:-back][met]))
            times.append(time[back:][met])
        self._pairs = Tally(np.concatenate(keys), np.concatenate(times), HALF_LIVES)
        self._reads, self._totals = Tally(member, time, PACES), Tally(member, time, PACES[-1:])

    def between(self, one_N: np.ndarray, others_NK: np.ndarray, horizon_N: np.ndarray) -> Affinities:
        """Meetings over the root of both sides' reads, so that what is merely busy is not like everything."""
        horizon_NK, own = horizon_N.repeat(NEIGHBOURS), self._reads.before(one_N, horizon_N).sums
        met = self._pairs.before(_pair(one_N[:, None], others_NK).ravel(), horizon_NK).sums
        others = self._totals.before(others_NK.ravel(), horizon_NK).sums.reshape(others_NK.shape)
        scale = np.sqrt((own[:, -1:] + _PRIOR) * (others + _PRIOR))
        return Affinities(met.reshape(*others_NK.shape, -1) / scale[..., None], own, others)


class CoReading:
    """Over each reader's first read of each article in one channel. Untimed histories take no part in the counts."""

    def __init__(self, clock: Clock, channel: str) -> None:
        self._clock, self._channel = clock, channel
        user, item, time = clock.reader_events(channel)
        if len(user) > MOST_READS:
            raise UserError(
                f"The channel `{channel}` has {len(user):,} timed events, and co-reading takes at most {MOST_READS:,}. "
                "Leave co_reading out of data.signals, or use a shorter period."
            )
        first = np.sort(sort_rows(user, item).firsts)
        user, item, time = user[first], item[first], time[first]
        self._articles = Meetings(user, item, time)
        order = sort_rows(item, time, user).order
        self._reader, self._time = user[order], time[order]
        self._offsets = offsets_of(np.bincount(item, minlength=len(clock.log.items)))
        self._readers = Meetings(item[order], self._reader, self._time)

    def of_articles(self, requests: Requests) -> Affinities:
        """Between each candidate and the reader's latest reads, newest first."""
        latest, owner = self._clock.past(self._channel, requests).newest_first(NEIGHBOURS), requests.owners()
        horizon = self._clock.horizon(self._channel, requests.time)
        return self._articles.between(requests.item, latest[owner], horizon[owner])

    def of_readers(self, requests: Requests) -> tuple[Affinities, np.ndarray]:
        """Between the reader and each candidate's latest readers; and the ages of their reads, infinite where none."""
        owner = requests.owners()
        horizon, start = self._clock.horizon(self._channel, requests.time)[owner], self._offsets[requests.item]
        stop = bisect(self._time, start, self._offsets[requests.item + 1], horizon)
        reader, time = (reversed_ends(values, start, stop, NEIGHBOURS) for values in (self._reader, self._time))
        ages = np.where(reader > 0, (horizon[:, None] - time).astype(np.float32), np.inf)
        return self._readers.between(requests.user[owner], reader, horizon), ages


def _pair(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)
