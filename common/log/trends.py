"""Decayed counts of events, as known at any time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from newsjax.common.log.clock import Clock

_LOW = 2**32 - 1


class Tallied(NamedTuple):
    """For each key asked about, its events before the horizon. Without any, the sums are 0 and the ages infinite."""

    sums: np.ndarray  # [keys, half-lives] float32
    since_first: np.ndarray  # float32 milliseconds
    since_last: np.ndarray


class Tally:
    """Events under integer keys. A key's sum is that of weight * 2 ** -(age / half-life) over its events."""

    def __init__(
        self, key: np.ndarray, time: np.ndarray, half_lives: Sequence[int], weight: np.ndarray | float = 1.0
    ) -> None:
        self._half_lives = np.array(half_lives, np.float32)
        (self._keys, key), (self._times, moment) = _numbered(key), _numbered(time)
        # One sorted number for (key, time), so that a look-up is a single search.
        codes = key << 32 | moment
        if isinstance(weight, np.ndarray):
            codes, weight = (one.to_numpy() for one in pl.DataFrame([codes, weight]).sort(pl.all()))
        else:
            codes.sort()
        self._codes, time = codes, self._times[codes & _LOW]
        begins = np.diff(codes >> 32, prepend=-1) != 0
        self._first = time[begins]
        gap = np.where(begins, np.inf, np.diff(time, prepend=0)).astype(np.float32)
        self._sums = np.stack([_running_sums(weight, np.exp2(-gap / one)) for one in self._half_lives], 1)

    def before(self, key: np.ndarray, horizon: np.ndarray) -> Tallied:
        sums = np.zeros((len(key), len(self._half_lives)), np.float32)
        since_first, since_last = np.full((2, len(key)), np.inf, np.float32)
        if len(self._keys):
            order = np.argsort(key)  # searches in order stay in the cache
            key, moment, horizon = key[order], np.searchsorted(self._times, horizon)[order], horizon[order]
            number = np.searchsorted(self._keys, key).clip(max=len(self._keys) - 1)
            known = np.flatnonzero((self._keys[number] == key) & (self._first[number] < horizon))
            found, number, horizon = order[known], number[known], horizon[known]
            last = np.searchsorted(self._codes, number << 32 | moment[known]) - 1
            since_first[found] = horizon - self._first[number]
            since_last[found] = horizon - self._times[self._codes[last] & _LOW]
            sums[found] = self._sums.take(last, 0) * decay(since_last[found, None], self._half_lives)
        return Tallied(sums, since_first, since_last)

    def count(self, key: np.ndarray, since: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        """How many events each key has in [since, horizon)."""
        number = np.searchsorted(self._keys, key)
        first, stop = (
            self._codes.searchsorted(number << 32 | self._times.searchsorted(one)) for one in (since, horizon)
        )
        return (stop - first) * (np.searchsorted(self._keys, key, "right") > number)


class Trend:
    """For one channel (or SHOWN): the sum over an article's known events of 2 ** -(age / half-life)."""

    def __init__(self, clock: Clock, channel: str, half_lives: Sequence[int]) -> None:
        self._clock, self.channel = clock, channel
        item, time = clock.article_events(channel)
        self._tally = Tally(item, time, half_lives)

    def at(self, item: np.ndarray, time: np.ndarray) -> np.ndarray:
        """[len(item), half-lives] float32. Ages run to the horizon, so a frozen count holds until the next release."""
        return self.tallied(item, time).sums

    def count(self, item: np.ndarray, time: np.ndarray, window: int) -> np.ndarray:
        """The events of the last `window` before the horizon."""
        horizon = self._clock.horizon(self.channel, time)
        return self._tally.count(item, horizon - window, horizon)

    def tallied(self, item: np.ndarray, time: np.ndarray) -> Tallied:
        return self._tally.before(item, self._clock.horizon(self.channel, time))


def decay(age: np.ndarray, half_lives: np.ndarray | int) -> np.ndarray:
    """2 ** -(age / half-life). It stops short of subnormal numbers, which are slow."""
    return np.exp2(np.maximum(-age / half_lives, -60))


def _numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and the place of each value among them."""
    distinct, place = np.unique(values, return_inverse=True)
    return distinct.astype(np.int64), place.astype(np.int64, copy=False)


def _running_sums(weight: np.ndarray | float, kept: np.ndarray) -> np.ndarray:
    """s[i] = weight[i] + kept[i] * s[i - 1], by doubling: no later event can change even the rounding of a sum."""
    sums, reach = np.full_like(kept, weight), 1
    while kept[reach:].any():
        sums[reach:] += kept[reach:] * sums[:-reach]
        kept[reach:] = kept[reach:] * kept[:-reach]
        kept[kept < 1e-12] = 0  # subnormal numbers are slow
        reach *= 2
    return sums
