"""Walks through first reads that find which articles are read together, and which readers read alike.

Two articles meet in a reader's list, and two readers in an article's, if they lie at most NEIGHBOURS places apart. A
meeting dates from the later of its two reads. No pair is stored, so there is nothing to outgrow memory.
"""

import numpy as np

from newsjax.common.log.compiled import compiled, halved, helper, place_of
from newsjax.common.log.log import PADDING

NEIGHBOURS = 16
_BATCH = 16  # readers whose meetings are listed, and then decayed in a loop that vectorises
Arrays = tuple[np.ndarray, ...]


@compiled
def of_articles(
    by_article: Arrays, by_reader: Arrays, asked: Arrays, sources_RK: np.ndarray, rates: np.ndarray, reach: int
) -> np.ndarray:
    """[rates, K, candidates]: each candidate's decayed meetings with each of its request's sources.

    Where a source has more than `reach` readers, the latest so many stand for all.
    """
    (start, stop, time, _, _), (_, horizon, offsets, item) = by_article, asked
    met = np.zeros((len(rates), sources_RK.shape[1], len(item)), np.float32)
    slots = np.full(len(start), -1, np.int32)  # each article's latest place among the candidates
    room = _BATCH * (2 * NEIGHBOURS + 1) + 1
    found = np.empty(room, np.uint32)
    ages, decays = np.empty(room, np.float32), np.empty(room, np.float32)
    for request in range(len(horizon)):
        lowest, now = offsets[request], horizon[request]
        for candidate in range(lowest, offsets[request + 1]):
            slots[item[candidate]] = candidate
        for number in range(sources_RK.shape[1]):
            source = sources_RK[request, number]
            if source == PADDING:
                break
            end = place_of(time, start[source], stop[source], now)
            begin = max(start[source], end - reach)
            weight = np.float32((end - start[source]) / max(end - begin, 1))
            for first in range(begin, end, _BATCH):
                entries = first, min(first + _BATCH, end)
                count = _beside((found, ages), by_article, by_reader, entries, slots, lowest, now)
                for pace in range(len(rates)):
                    rate, sums = rates[pace], met[pace, number]
                    for place in range(count):
                        decays[place] = weight * halved(ages[place] * rate)
                    for place in range(count):
                        sums[found[place]] += decays[place]
        for candidate in range(lowest, offsets[request + 1]):
            slot = slots[item[candidate]]
            if slot != candidate:  # it is listed twice
                for pace in range(len(rates)):
                    for number in range(sources_RK.shape[1]):
                        met[pace, number, candidate] = met[pace, number, slot]
    return met


@helper
def _beside(
    out: Arrays,
    by_article: Arrays,
    by_reader: Arrays,
    entries: tuple[int, int],
    slots: np.ndarray,
    lowest: int,
    now: int,
) -> int:
    """Lists the candidates that those entries' readers read beside the article, with each meeting's age.

    Indices are unsigned, which spares a check of their sign.
    """
    (_, _, time, user, rank), (own_start, own_stop, own_time, read) = by_article, by_reader
    (found, ages), count = out, 0
    for entry in range(*entries):
        first, last = own_start[user[entry]], own_stop[user[entry]]
        own = first + rank[entry]
        for other in range(np.uint64(max(first, own - NEIGHBOURS)), np.uint64(min(last, own + NEIGHBOURS + 1))):
            slot = slots[np.uint32(read[other])]
            if slot >= lowest and other != np.uint64(own) and own_time[other] < now:
                found[count], ages[count] = slot, now - max(own_time[other], time[entry])
                count += 1
    return count


@compiled
def latest_readers(
    by_article: Arrays, item: np.ndarray, horizon: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each [NEIGHBOURS, candidates], newest first: the reader or 0, the read's age or infinity, and its rank + 1."""
    start, stop, time, user, rank = by_article
    shape = NEIGHBOURS, len(item)
    readers, ages, reads = np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32), np.zeros(shape, np.float32)
    for candidate in range(len(item)):
        first, now = start[item[candidate]], horizon[candidate]
        end = place_of(time, first, stop[item[candidate]], now)
        for number in range(min(NEIGHBOURS, end - first)):
            entry = end - 1 - number
            readers[number, candidate], reads[number, candidate] = user[entry], rank[entry] + 1
            ages[number, candidate] = now - time[entry]
    return readers, ages, reads


@compiled
def of_readers(
    by_article: Arrays, by_reader: Arrays, asked: Arrays, others_KN: np.ndarray, rates: np.ndarray, reach: int
) -> np.ndarray:
    """[rates, K, candidates]: the reader's decayed meetings with each of the others, in their latest `reach` reads."""
    (start, stop, time, user, _), (own_start, own_stop, own_time, read) = by_article, by_reader
    reader, horizon, offsets, _ = asked
    met = np.zeros((len(rates), *others_KN.shape), np.float32)
    for request in range(len(reader)):
        own, now = reader[request], horizon[request]
        end = place_of(own_time, own_start[own], own_stop[own], now)
        begin = max(own_start[own], end - reach)
        if begin == end:
            continue
        size = 4096
        while size < 8 * NEIGHBOURS * (end - begin):
            size *= 2
        keys, numbers, count = np.zeros(size, np.int32), np.empty(size, np.int32), 0
        sums = np.zeros((2 * NEIGHBOURS * (end - begin), len(rates)), np.float32)
        for entry in range(begin, end):
            first, last = start[read[entry]], stop[read[entry]]
            place = place_of(time, first, last, own_time[entry])
            while user[place] != own:
                place += 1
            for other in range(max(first, place - NEIGHBOURS), min(last, place + NEIGHBOURS + 1)):
                if other == place or time[other] >= now:
                    continue
                slot, age = _slot(keys, user[other]), np.float32(now - max(time[other], time[place]))
                if not keys[slot]:
                    keys[slot], numbers[slot] = user[other], count
                    count += 1
                for pace in range(len(rates)):
                    sums[numbers[slot], pace] += halved(age * rates[pace])
        for number in range(len(others_KN)):
            others = others_KN[number]
            for candidate in range(offsets[request], offsets[request + 1]):
                slot = _slot(keys, others[candidate])
                if keys[slot]:
                    for pace in range(len(rates)):
                        met[pace, number, candidate] = sums[numbers[slot], pace]
    return met


@helper
def _slot(keys: np.ndarray, key: int) -> int:
    """In a hash table whose size is a power of two, and where 0 is free: the key's place, or a free one for it."""
    slot = (key * 0x9E3779B1 >> 12) & (len(keys) - 1)
    while keys[slot] != 0 and keys[slot] != key:
        slot = (slot + 1) & (len(keys) - 1)
    return slot
