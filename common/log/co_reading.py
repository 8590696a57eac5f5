"""Collaborative filtering as of a request: which articles are read together, and which readers read alike."""

from collections.abc import Sequence

import numpy as np

from common.log.clock import Clock
from common.log.ragged import bisect, offsets_of, reversed_ends
from common.log.requests import Requests
from common.log.sorting import sort_rows
from common.log.splits import DAY
from common.log.trends import Tally

NEIGHBOURS = 8  # an event meets this many before it, and a request looks at this many of the latest
HALF_LIVES = (DAY, 60 * DAY)


class Meetings:
    """How often two members have come close together in one group: articles in a reader's reads, or the reverse."""

    def __init__(self, group: np.ndarray, member: np.ndarray, time: np.ndarray, half_lives: Sequence[int]) -> None:
        """The events are sorted by group and time."""
        keys, times = [], []
        for back in range(1, NEIGHBOURS + 1):
            met = (group[back:] == group[:-back]) & (member[back:] != member[:-back])
            keys.append(_pair(member[back:][met], member[:-back][met]))
            times.append(time[back:][met])
        self._tally = Tally(np.concatenate(keys), np.concatenate(times), half_lives)

    def between(self, one_N: np.ndarray, others_NK: np.ndarray, horizon_N: np.ndarray) -> np.ndarray:
        """[N, K, half-lives]."""
        sums = self._tally.before(_pair(one_N[:, None], others_NK).ravel(), horizon_N.repeat(others_NK.shape[1])).sums
        return sums.reshape(*others_NK.shape, -1)


class CoReading:
    """For one channel. Untimed histories take no part in the counts."""

    def __init__(self, clock: Clock, channel: str) -> None:
        self._clock, self._channel = clock, channel
        user, item, time = clock.reader_events(channel)
        self._articles = Meetings(user, item, time, HALF_LIVES)
        order = sort_rows(item, time, user).order
        self._reader, self._time = user[order], time[order]
        self._offsets = offsets_of(np.bincount(item, minlength=len(clock.log.items)))
        self._readers = Meetings(item[order], self._reader, self._time, HALF_LIVES)

    def of_articles(self, requests: Requests) -> np.ndarray:
        """[candidates, NEIGHBOURS, half-lives]: meetings with the reader's latest reads, newest first."""
        latest, owner = self._clock.past(self._channel, requests).newest_first(NEIGHBOURS), requests.owners()
        return self._articles.between(
            requests.item, latest[owner], self._clock.horizon(self._channel, requests.time)[owner]
        )

    def of_readers(self, requests: Requests) -> tuple[np.ndarray, np.ndarray]:
        """The reader's meetings with each candidate's latest readers, and the ages of those reads."""
        owner = requests.owners()
        horizon, start = self._clock.horizon(self._channel, requests.time)[owner], self._offsets[requests.item]
        stop = bisect(self._time, start, self._offsets[requests.item + 1], horizon)
        reader, time = (reversed_ends(values, start, stop, NEIGHBOURS) for values in (self._reader, self._time))
        return self._readers.between(requests.user[owner], reader, horizon), np.maximum(horizon[:, None] - time, 0)


def _pair(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)
