"""Decayed sums over the entries of lists, as of any time.

Every eighth entry of a list has a mark: the sum of all before it. A look-up adds the few entries since the last mark,
so the sums take an eighth of the memory, and no later event can change even the rounding of one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from newsjax.common.log.clock import Clock
from newsjax.common.log.compiled import compiled, halved, place_of
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries, Lists, Move, grown
from newsjax.common.log.log import SHOWN
from newsjax.common.log.searching import first_from

Weigh = Callable[[Entries], Sequence[np.ndarray]]  # from `Ledger.impressions` to some weights for each

_STRIDE = 8
_TILE = 256  # look-ups whose working arrays stay in the first cache


class Tallied(NamedTuple):
    """For each key asked about, its entries before the horizon. Without any, the sums are 0 and the ages infinite."""

    sums: np.ndarray  # [weights, half-lives, keys] float32
    since_first: np.ndarray  # float32 milliseconds
    since_last: np.ndarray


class Tally:
    """A key's sum is that of weight * 2 ** -(age / half-life) over its entries. It follows the lists as they grow."""

    def __init__(
        self, lists: Lists, half_lives: Sequence[int], weigh: Callable[[int], np.ndarray] | None = None
    ) -> None:
        """`weigh` gives [impressions, weights] from an impression's number on. Without it, each entry weighs one."""
        self._lists, self._weigh = lists, weigh
        self._rates = 1 / np.array(half_lives, np.float32)
        self._weights = weigh(0) if weigh else np.ones((1, 1), np.float32)
        self._weighed = len(self._weights)
        self._marks = np.zeros((len(lists.time) // _STRIDE + 1, self._weights.shape[1], len(half_lives)), np.float32)
        long = np.flatnonzero(lists.stop - lists.start > _STRIDE)
        self._follow(long, np.zeros_like(long))
        lists.followers.append(self._follow)
        lists.movers.append(self._move)

    def before(self, key: np.ndarray, horizon: np.ndarray) -> Tallied:
        key, horizon = key.astype(np.int32, copy=False), horizon.astype(np.int64, copy=False)
        return Tallied(*_look_up(self._arrays(), self._weights, self._marks, self._rates, key, horizon))

    def _follow(self, keys: np.ndarray, unmoved: np.ndarray) -> None:
        if self._weigh:
            first, new = self._weighed, self._weigh(self._weighed)
            self._weighed += len(new)
            self._weights = grown(self._weights, self._weighed)
            self._weights[first : self._weighed] = new
        _mark(self._marks, self._arrays(), self._weights, self._rates, keys.astype(np.int32), unmoved)

    def _move(self, move: Move) -> None:
        counts = np.maximum(move.sizes - 1, 0) // _STRIDE
        old, new = move.old // _STRIDE + 1, move.new // _STRIDE + 1
        self._marks = Move(old, new, counts, move.used // _STRIDE + 1).applied(self._marks)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self._lists.arrays("impression") if self._weigh else (*self._lists.arrays(), np.zeros(0, np.int32))


def tally_of(ledger: Ledger, channel: str, half_lives: Sequence[int]) -> Tally:
    """Of each article's events."""
    return ledger.kept(("tally", channel, *half_lives), lambda: Tally(ledger.by_article(channel), half_lives))


def exposure_tally(ledger: Ledger, half_lives: Sequence[int], weigh: Weigh) -> Tally:
    """Of each article's exposures, each with its impression's weights."""

    def weights(first: int) -> np.ndarray:
        return np.column_stack(weigh(ledger.impressions(first))).astype(np.float32)

    return ledger.kept((weigh, *half_lives), lambda: Tally(ledger.by_article(SHOWN), half_lives, weights))


class Trend:
    """For one channel (or SHOWN): the sum over an article's known events of 2 ** -(age / half-life)."""

    def __init__(self, clock: Clock, channel: str, half_lives: Sequence[int]) -> None:
        self._clock, self.channel, self._half_lives = clock, channel, half_lives

    def at(self, item: np.ndarray, time: np.ndarray) -> np.ndarray:
        """[len(item), half-lives] float32. Ages run to the horizon, so a frozen count holds until the next release."""
        tally = tally_of(self._clock.ledger, self.channel, self._half_lives)
        return tally.before(item, self._clock.horizon(self.channel, time)).sums[0].T


def count_events(clock: Clock, channel: str, item: np.ndarray, time: np.ndarray, window: int) -> np.ndarray:
    """Each article's events in the last `window` before the horizon."""
    lists, horizon = clock.ledger.by_article(channel), clock.horizon(channel, time)
    first, stop = (
        first_from(lists.time, lists.start[item], lists.stop[item], one) for one in (horizon - window, horizon)
    )
    return stop - first


@compiled
def _mark(
    out: np.ndarray,
    lists: tuple[np.ndarray, ...],
    weights: np.ndarray,
    rates: np.ndarray,
    keys: np.ndarray,
    unmoved: np.ndarray,
) -> None:
    """The mark of the entry at index i is `out[i // _STRIDE]`. A list's first entry has none, so no two share one."""
    start, stop, time, source = lists
    for number in range(len(keys)):
        first = start[keys[number]]
        stale = max(-(-unmoved[number] // _STRIDE), 1) * _STRIDE
        for marked in range(first + stale, stop[keys[number]], _STRIDE):
            previous, mark = marked - _STRIDE, out[marked // _STRIDE]
            for pace in range(len(rates)):
                # In float64: the rounding of a factor so near to one would add up along a busy list.
                kept = np.exp2((time[previous] - time[marked]) * np.float64(rates[pace]))
                for kind in range(weights.shape[1]):
                    total = np.float32(0)
                    for entry in range(previous, marked):
                        weight = weights[source[entry] if len(source) else 0, kind]
                        total += weight * halved(np.float32(time[marked] - time[entry]) * rates[pace])
                    earlier = out[previous // _STRIDE, kind, pace] * kept if previous > first else 0.0
                    mark[kind, pace] = total + earlier


@compiled
def _look_up(
    lists: tuple[np.ndarray, ...],
    weights: np.ndarray,
    marks: np.ndarray,
    rates: np.ndarray,
    key: np.ndarray,
    horizon: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """It gathers a tile's entries first, so that the loops which decay them run along the tile, and vectorise."""
    start, stop, time, source = lists
    kinds, count = weights.shape[1], len(key)
    sums = np.zeros((kinds, len(rates), count), np.float32)
    since_first, since_last = np.full(count, np.inf, np.float32), np.full(count, np.inf, np.float32)
    ages, decays = np.zeros((_STRIDE, _TILE), np.float32), np.zeros(_TILE, np.float32)
    amounts = np.zeros((kinds, _STRIDE, _TILE), np.float32)
    for tile in range(0, count, _TILE):
        size = min(_TILE, count - tile)
        amounts.fill(0)
        for place in range(size):
            asked = tile + place
            first, now = start[key[asked]], horizon[asked]
            end = place_of(time, first, stop[key[asked]], now)
            if end == first:
                continue
            since_first[asked], since_last[asked] = now - time[first], now - time[end - 1]
            marked = first + (end - 1 - first) // _STRIDE * _STRIDE
            for entry in range(marked, end):
                ages[entry - marked, place] = now - time[entry]
                for kind in range(kinds):
                    amounts[kind, entry - marked, place] = weights[source[entry] if len(source) else 0, kind]
            if marked > first:
                for kind in range(kinds):
                    for pace in range(len(rates)):
                        sums[kind, pace, asked] = marks[marked // _STRIDE, kind, pace]
        for pace in range(len(rates)):
            rate = rates[pace]
            for lane in range(_STRIDE):
                age = ages[lane]
                for place in range(_TILE):
                    decays[place] = halved(age[place] * rate)
                for kind in range(kinds):
                    total, amount = sums[kind, pace, tile : tile + size], amounts[kind, lane]
                    if lane == 0:  # the mark is as old as its entry
                        for place in range(size):
                            total[place] = (total[place] + amount[place]) * decays[place]
                    else:
                        for place in range(size):
                            total[place] += amount[place] * decays[place]
    return sums, since_first, since_last
