"""What readers have read next, after each of this reader's two latest reads.

An article follows a read if it is one of the same reader's next three first reads, within half an hour. The first
weighs 1, the second 1/2 and the third 1/3, each times 2 ** -(its age / half-life). Only the latest 1,024 readers of the
latest read are asked, and 256 of the one before.
"""

import numpy as np

from newsjax.common.features.signals.block import Block, latest_reads, shared
from newsjax.common.features.signals.group import Group, reading_channels
from newsjax.common.features.signals.scales import amount, periods
from newsjax.common.log.compiled import compiled, halved, helper, place_of
from newsjax.common.log.first_reads import first_reads
from newsjax.common.log.meetings import Arrays
from newsjax.common.log.splits import MINUTE

GROUP = Group("follow", reading_channels)
_HALF_LIVES = ("10m", "3h", "7d")
_VARIANTS = [f"{read},{half_life}" for read in ("latest", "second") for half_life in _HALF_LIVES]
_READERS = (1024, 256)
_STEPS, _VISIT = 3, 30 * MINUTE


@GROUP.signal(*_VARIANTS)
def count(block: Block, channel: str) -> np.ndarray:
    """amount(the weight with which the candidate followed)."""
    return amount(_weights(block, channel)[0])


@GROUP.signal(*_VARIANTS)
def share(block: Block, channel: str) -> np.ndarray:
    """log(1 + 300 that weight / (1 + the weight of all that followed)) / 2."""
    own_VN, all_VR = _weights(block, channel)
    return np.log(1 + own_VN * block.spread(300 / (1 + all_VR))) / 2


@GROUP.signal(*_VARIANTS)
def total(block: Block, channel: str) -> np.ndarray:
    """amount(the weight of all that followed) / 2."""
    return block.spread(amount(_weights(block, channel)[1]) / 2)


@shared
def _weights(block: Block, channel: str) -> tuple[np.ndarray, np.ndarray]:
    """[variants, candidates] and [variants, requests]."""
    reads = first_reads(block.ledger, channel)
    lists = reads.by_article.arrays("user", "rank"), reads.by_reader.arrays("item")
    asked = latest_reads(block, channel, len(_READERS)), block.horizon_R(channel), block.requests.offsets, block.item
    return _walk(*lists, asked, 1 / np.array(periods(*_HALF_LIVES), np.float32), np.array(_READERS))


@compiled
def _walk(
    by_article: Arrays,
    by_reader: Arrays,
    asked: Arrays,
    rates: np.ndarray,
    reaches: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    (start, stop, time, _, _), (sources_RK, horizon, offsets, item) = by_article, asked
    own_VN = np.zeros((len(reaches) * len(rates), len(item)), np.float32)
    all_VR = np.zeros((len(own_VN), len(horizon)), np.float32)
    room = _STEPS * reaches.max() + 1
    later, ages, steps = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.float32)
    weights, sums = np.empty(room, np.float32), np.zeros(len(start), np.float32)
    for request in range(len(horizon)):
        for number in range(len(reaches)):
            source = sources_RK[request, number]
            end = place_of(time, start[source], stop[source], horizon[request])
            entries = max(start[source], end - reaches[number]), end
            found = _next_reads((later, ages, steps), by_article, by_reader, entries, horizon[request])
            for pace in range(len(rates)):
                variant = number * len(rates) + pace
                for place in range(found):
                    weights[place] = halved(ages[place] * rates[pace]) / steps[place]
                all_VR[variant, request] = weights[:found].sum()
                for place in range(found):
                    sums[later[place]] += weights[place]
                for candidate in range(offsets[request], offsets[request + 1]):
                    own_VN[variant, candidate] = sums[np.uint32(item[candidate])]
                for place in range(found):
                    sums[later[place]] = 0
    return own_VN, all_VR


@helper
def _next_reads(out: Arrays, by_article: Arrays, by_reader: Arrays, entries: tuple[int, int], now: int) -> np.int64:
    """Lists what followed those reads, with its age and how many steps on it came.

    Readers lie all over memory. No loop branches on what it finds there, so the processor fetches many at once.
    """
    (_, _, time, user, rank), (own_start, own_stop, own_time, read) = by_article, by_reader
    (later, ages, steps), (begin, end), found = out, entries, np.uint64(0)
    places, lasts = np.empty(end - begin, np.uint64), np.empty(end - begin, np.uint64)
    for number, reader in enumerate(user[begin:end]):
        places[number], lasts[number] = own_start[reader] + rank[begin + number], own_stop[reader] - 1
    for step in range(1, _STEPS + 1):
        for number in range(end - begin):
            wanted = places[number] + np.uint64(step)
            other = min(wanted, lasts[number])
            when = own_time[other]
            later[found], ages[found], steps[found] = read[other], now - when, step
            found += np.uint64((other == wanted) & (when < now) & (when <= time[begin + number] + _VISIT))
    return np.int64(found)
