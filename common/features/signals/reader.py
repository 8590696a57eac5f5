"""This reader's own events on the article, and its showings to them, among their latest 4,096 in the channel."""

import numpy as np

from newsjax.common.features.signals.block import Block, past, shared
from newsjax.common.features.signals.group import Group, counted_channels
from newsjax.common.features.signals.scales import OLDEST, amount, periods, recency
from newsjax.common.log.compiled import compiled, halved, place_of
from newsjax.common.log.ragged import reversed_ends
from newsjax.common.log.splits import is_timed
from newsjax.common.log.tallies import Tallied
from newsjax.common.tabular.tables import UNTIMED_END

GROUP = Group("reader", counted_channels)
_HALF_LIVES = ("30m", "7d")
_EVENTS = 4096


@GROUP.signal(*_HALF_LIVES)
def count(block: Block, channel: str) -> np.ndarray:
    """2 amount(the sum of 2 ** -(age / half-life) over them)."""
    return 2 * amount(_own(block, channel).sums)


@GROUP.signal()
def first(block: Block, channel: str) -> np.ndarray:
    """recency(the age of the first)."""
    return recency(_own(block, channel).since_first)


@GROUP.signal()
def last(block: Block, channel: str) -> np.ndarray:
    """recency(the age of the last)."""
    return recency(_own(block, channel).since_last)


@GROUP.signal()
def idle(block: Block, channel: str) -> np.ndarray:
    """recency(the time since the reader's last event on anything)."""
    known = past(block, channel)
    time = reversed_ends(known.timeline.time, known.start, known.stop, 1)[:, 0]
    return block.spread(
        recency(np.where((known.stop > known.start) & is_timed(time), block.requests.time - time, OLDEST))
    )


@shared
def _own(block: Block, channel: str) -> Tallied:
    asked = block.user_R, block.horizon_R(channel), block.requests.offsets, block.item
    rates, lists = 1 / np.array(periods(*_HALF_LIVES), np.float32), block.ledger.by_reader(channel).arrays("item")
    return Tallied(*_walk(lists, asked, rates, block.reach(_EVENTS), len(block.ledger.items)))


@compiled
def _walk(
    lists: tuple[np.ndarray, ...], asked: tuple[np.ndarray, ...], rates: np.ndarray, reach: int, items: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (start, stop, time, read), (user, horizon, offsets, item) = lists, asked
    sums = np.zeros((len(rates), len(item)), np.float32)
    since_first, since_last = np.full(len(item), np.inf, np.float32), np.full(len(item), np.inf, np.float32)
    slots = np.full(items, -1, np.int32)  # each article's latest place among the candidates
    for request in range(len(user)):
        lowest, now = offsets[request], horizon[request]
        for candidate in range(lowest, offsets[request + 1]):
            slots[item[candidate]] = candidate
        end = place_of(time, start[user[request]], stop[user[request]], now)
        for event in range(max(start[user[request]], end - reach), end):
            slot = slots[read[event]]
            if slot >= lowest and time[event] > UNTIMED_END:
                since_last[slot] = now - time[event]
                if since_first[slot] == np.inf:
                    since_first[slot] = since_last[slot]
                for pace in range(len(rates)):
                    sums[pace, slot] += halved(since_last[slot] * rates[pace])
        for candidate in range(lowest, offsets[request + 1]):
            slot = slots[item[candidate]]
            if slot != candidate:  # it is listed twice
                since_first[candidate], since_last[candidate] = since_first[slot], since_last[slot]
                for pace in range(len(rates)):
                    sums[pace, candidate] = sums[pace, slot]
    return sums, since_first, since_last
