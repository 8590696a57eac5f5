"""The articles that could be offered at a time, and draws from them.

A draw maps `chance` in [0, 1), [requests, n], to items, with PADDING for a miss that the caller draws again.
What it gives at t does not depend on anything after t.
"""

from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from newsjax.common.log.clock import Clock
from newsjax.common.log.compiled import compiled, place_of
from newsjax.common.log.log import PADDING, SHOWN
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.searching import bisect
from newsjax.common.log.splits import NEVER
from newsjax.common.tabular.tables import UNTIMED_END

_RECENT_READS = 500
_DEPTHS = (128, 2048, 32_768)  # reads
_SHARES = (0.3, 0.3, 0.15, 0.25)  # of the draws: each depth's, then the live pool's


class Pool(Protocol):
    def draw(self, time: np.ndarray, chance: np.ndarray) -> np.ndarray: ...


class LivePool:
    """Articles published, shown or read at most `window` before t, all equally likely."""

    def __init__(self, clock: Clock, window: int) -> None:
        self._width = max(window // 4, 1)
        item, start, end = self._lives(clock, window)
        self._of_item = offsets_of(np.bincount(item, minlength=len(clock.log.items))), start, np.append(end, -NEVER)
        # Each life is listed in every slice of time that it touches, so a draw looks at one short list.
        first = np.maximum(start, clock.span[0] - window) // self._width
        slices, offsets = spans(first, np.maximum(end // self._width + 1, first))
        life = row_numbers(offsets)
        order = np.lexsort((item[life], start[life], slices))
        self._slice, life = slices[order], life[order]
        self._item, self._start, self._end = item[life], start[life], end[life]

    def _lives(self, clock: Clock, window: int) -> list[np.ndarray]:
        """Disjoint spells in which an article is live, in order: item, first time and last time."""
        spells = pl.concat(
            pl.DataFrame({"item": item, "time": time, "known": known})
            .lazy()
            .group_by("item", slice=pl.col("known") // self._width)
            .agg(start=pl.col("known").min(), end=pl.col("time").max() + window)
            .collect()
            for item, time, known in clock.sightings()
        )
        gap = (pl.col("start") > pl.col("end").cum_max().shift().over("item")).fill_null(True)
        lives = (
            spells.filter(pl.col("start") <= pl.col("end"))
            .sort("item", "start")
            .group_by("item", life=gap.cum_sum())
            .agg(pl.col("start").min(), pl.col("end").max())
            .sort("item", "start")
        )
        return [lives[name].to_numpy() for name in ("item", "start", "end")]

    def _begun(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, stop = (np.searchsorted(self._slice, time // self._width + step) for step in (0, 1))
        return start, bisect(self._start, start, stop, time + 1)

    def draw(self, time: np.ndarray, chance: np.ndarray) -> np.ndarray:
        start, stop = self._begun(time)
        return _pick(self._item, start, stop, chance) * (_pick(self._end, start, stop, chance) >= time[:, None])

    def chance(self, time: np.ndarray) -> np.ndarray:
        """That one draw gives any one live article."""
        start, stop = self._begun(time)
        return 1 / np.maximum(stop - start, 1)

    def holds(self, item: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Whether each article is live at its time."""
        offsets, start, end = self._of_item
        life = bisect(start, offsets[item], offsets[item + 1], time + 1) - 1
        return (life >= offsets[item]) & (end[life] >= time)

    def at(self, time: int) -> np.ndarray:
        """Every live article, sorted."""
        (start,), (stop,) = self._begun(np.array([time]))
        return np.sort(self._item[start:stop][self._end[start:stop] >= time])


class PopularPool:
    """Articles in proportion to their reads in the last `window` that is known at t, or in its `latest` so many."""

    def __init__(self, clock: Clock, window: int, latest: int = NEVER) -> None:
        item, time = clock.article_events(clock.log.target)
        reads = pl.DataFrame({"time": time, "item": item}).filter(clock.log.listed[item]).sort("time", "item")
        self._clock, self._window, self._latest = clock, window, latest
        self._time, self.item = reads["time"].to_numpy(), reads["item"].to_numpy()

    def draw(self, time: np.ndarray, chance: np.ndarray) -> np.ndarray:
        start, stop = self.known_reads(time)
        return _pick(self.item, np.maximum(start, stop - self._latest), stop, chance)

    def known_reads(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the window's reads start and stop in `item`."""
        horizon = self._clock.horizon(self._clock.log.target, time)
        return np.searchsorted(self._time, horizon - self._window), np.searchsorted(self._time, horizon)


class HardPool:
    """A mixture of the site's latest reads, at three depths, and of the live pool. It knows each draw's chance.

    All requests of a call share their random numbers, so those that are close in time get mostly the same articles.
    """

    def __init__(self, live: LivePool, popular: PopularPool) -> None:
        self._live, self._popular = live, popular
        self._reads = np.sort(popular.item.astype(np.int64) << 32 | np.arange(len(popular.item)))

    def draw(self, time: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """[requests, count] independent draws, which may repeat. One that is not live is PADDING."""
        part, number = rng.choice(len(_SHARES), count, p=_SHARES), rng.integers(2**40, size=count)
        items = self._live.draw(time, np.broadcast_to(number / 2**40, (len(time), count)))
        for index, (start, stop) in enumerate(self._stretches(time)):
            # The one place in the stretch that equals the number modulo its length: it stays as the stretch slides.
            length = np.maximum(stop - start, 1)
            place = start + (number[part == index] - start) % length
            items[:, part == index] = _take(self._popular.item, place) * (stop > start)
        return items * self._live.holds(items, time[:, None])

    def chance(self, time: np.ndarray, items: np.ndarray) -> np.ndarray:
        """That one draw gives each of these live articles, [requests, n]."""
        keys, stretches = items.astype(np.int64) << 32, self._stretches(time)

        def reads_before(place: np.ndarray) -> np.ndarray:
            return self._reads.searchsorted((keys | place).T).T  # by column, where neighbours share an article

        total = np.zeros(items.shape) + _SHARES[-1] * self._live.chance(time)[:, None]
        until_now = reads_before(stretches[0][1])
        for share, (start, stop) in zip(_SHARES, stretches, strict=False):
            total += share * (until_now - reads_before(start)) / np.maximum(stop - start, 1)
        return total

    def _stretches(self, time: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        start, stop = self._popular.known_reads(time[:, None])
        return [(np.maximum(start, stop - depth), stop) for depth in _DEPTHS]


class UniformPool:
    """Every article known at t, however stale, all equally likely."""

    def __init__(self, clock: Clock) -> None:
        order = np.argsort(clock.first_known, kind="stable").astype(np.int32)
        self._item = order[clock.log.listed[order]]
        self._known = clock.first_known[self._item]

    def draw(self, time: np.ndarray, chance: np.ndarray) -> np.ndarray:
        return _pick(self._item, np.zeros_like(time), np.searchsorted(self._known, time + 1), chance)


class HistoryPool:
    """The reads of untimed histories, for targets that have no time and so no live articles."""

    def __init__(self, item: np.ndarray) -> None:
        self._item = item

    def draw(self, time: np.ndarray, chance: np.ndarray) -> np.ndarray:
        return _pick(self._item, np.zeros_like(time), np.full_like(time, len(self._item)), chance)


class Pools:
    """A log's pools, each built when it is first asked for. An article stays live for `window` after a sighting."""

    def __init__(self, clock: Clock, window: int) -> None:
        self._clock, self._window = clock, window
        self.following = False  # whether `live_articles` must follow the ledger. No other pool does.

    def live_articles(self, time: int) -> np.ndarray:
        """What could be recommended at a time. In a log without times, that is every article."""
        ledger = self._clock.ledger
        if time <= UNTIMED_END or not self._clock.span[1]:
            return np.flatnonzero(ledger.listed).astype(np.int32)
        return self.sighted(time) if self.following else self.live.at(time)

    def sighted(self, time: int) -> np.ndarray:
        """`LivePool.at` from the ledger. It looks at every item, and takes in what has been observed."""
        clock, since = self._clock, time - self._window
        live = (since <= clock.published) & (clock.published < time)
        for channel in (SHOWN, *clock.ledger.channels):
            horizon = int(clock.horizon(channel, np.array(time)))
            _mark_sighted(live, clock.ledger.by_article(channel).arrays(), since, horizon)
        return np.flatnonzero(live & clock.ledger.listed).astype(np.int32)

    @cached_property
    def live(self) -> LivePool:
        return LivePool(self._clock, self._window)

    @cached_property
    def hard(self) -> HardPool:
        return HardPool(self.live, self.popular)

    @cached_property
    def popular(self) -> PopularPool:
        return PopularPool(self._clock, self._window)

    @cached_property
    def recent(self) -> Pool:
        return PopularPool(self._clock, self._window, _RECENT_READS)

    @cached_property
    def uniform(self) -> Pool:
        return UniformPool(self._clock)


@compiled
def _mark_sighted(out: np.ndarray, lists: tuple[np.ndarray, ...], since: int, horizon: int) -> None:
    start, stop, time = lists
    for item in range(len(out) if len(time) else 0):
        end = stop[item]
        if time[max(end - 1, 0)] >= horizon:
            end = place_of(time, start[item], end, horizon)
        out[item] |= (end > start[item]) & (time[max(end - 1, 0)] >= since)  # a branch here could not be predicted


def _pick(values: np.ndarray, start: np.ndarray, stop: np.ndarray, chance: np.ndarray) -> np.ndarray:
    index = start[:, None] + (chance * (stop - start)[:, None]).astype(np.int64)
    return _take(values, index) * (stop > start)[:, None]


def _take(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    return values.take(index, mode="clip") if len(values) else np.full(index.shape, PADDING, values.dtype)
