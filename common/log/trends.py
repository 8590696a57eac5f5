"""Decayed counts of each article's events, as known at any time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from common.log.clock import Clock
from common.log.ragged import bisect, offsets_of


class Trend:
    """For one channel (or SHOWN): the sum over an article's known events of 2 ** -(age / half-life)."""

    def __init__(self, clock: Clock, channel: str, half_lives: Sequence[int]) -> None:
        item, time = clock.article_events(channel)
        events = pl.DataFrame({"item": item, "time": time}).sort("item", "time")
        item, self._time = events["item"].to_numpy(), events["time"].to_numpy()
        self._clock, self._channel = clock, channel
        self._half_lives = np.array(half_lives, np.float32)
        self._offsets = offsets_of(np.bincount(item, minlength=len(clock.log.items)))
        gap = np.where(np.diff(item, prepend=-1) == 0, np.diff(self._time, prepend=0), np.inf).astype(np.float32)
        self._sums = np.stack([_running_sums(np.exp2(-gap / half_life)) for half_life in self._half_lives], 1)

    def at(self, item: np.ndarray, time: np.ndarray) -> np.ndarray:
        """[len(item), half-lives] float32. Ages run to the horizon, so a frozen count holds until the next release."""
        if not len(self._time):
            return np.zeros((len(item), len(self._half_lives)), np.float32)
        horizon, start = self._clock.horizon(self._channel, time), self._offsets[item]
        last = bisect(self._time, start, self._offsets[item + 1], horizon) - 1
        age = np.where(last >= start, horizon - self._time[last], np.inf).astype(np.float32)
        return self._sums[last] * np.exp2(-age[:, None] / self._half_lives)


def _running_sums(decay: np.ndarray) -> np.ndarray:
    """s[i] = 1 + decay[i] * s[i - 1], by doubling: no later event can change even the rounding of an earlier sum."""
    sums, reach = np.ones_like(decay), 1
    while decay[reach:].any():
        sums[reach:] += decay[reach:] * sums[:-reach]
        decay[reach:] = decay[reach:] * decay[:-reach]
        decay[decay < 1e-12] = 0  # subnormal numbers are slow
        reach *= 2
    return sums
