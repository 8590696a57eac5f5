"""When the articles that a reader reads first appeared, over their 16 latest reads.

A read counts if it has a time, and its article has been sighted. The gap between two articles is between their first
sightings.
"""

from typing import NamedTuple

import numpy as np

from newsjax.common.features.signals.block import Block, latest_reads, past, shared
from newsjax.common.features.signals.group import Group, reading_channels
from newsjax.common.features.signals.scales import OLDEST, recency
from newsjax.common.log.compiled import compiled
from newsjax.common.log.log import PADDING
from newsjax.common.log.ragged import reversed_ends
from newsjax.common.log.splits import is_timed

GROUP = Group("habit", reading_channels)
_READS = 16


@GROUP.signal("latest", "mean")
def fresh(block: Block, channel: str) -> np.ndarray:
    """recency(how long after its first sighting the reader read an article): the latest, and the mean that count."""
    reads = _reads(block, channel)
    fresh_HR = recency(np.where(reads.counts, np.maximum(reads.time - reads.sighted, 0), OLDEST))
    return block.spread(np.stack([fresh_HR[0], fresh_HR.sum(0) / np.maximum(reads.counts.sum(0), 1)]))


@GROUP.signal("latest", "three", "mean")
def near(block: Block, channel: str) -> np.ndarray:
    """recency(the gap to a read): the latest's, the greatest of the latest three, and the sum over 16."""
    near_HN = recency(np.abs(_gaps(block, channel)))
    return np.stack([near_HN[0], near_HN[:3].max(0), near_HN.mean(0)])


@GROUP.signal()
def after(block: Block, channel: str) -> np.ndarray:
    """`habit.near` of the latest read, but negative if the candidate appeared first, and 0 if both came at once."""
    gap = _gaps(block, channel)[0]
    return recency(np.abs(gap)) * np.sign(gap)


class _Reads(NamedTuple):
    """Each is [reads, requests], newest first."""

    time: np.ndarray
    sighted: np.ndarray
    counts: np.ndarray


@shared
def _reads(block: Block, channel: str) -> _Reads:
    known, items = past(block, channel), latest_reads(block, channel, _READS).T
    time, sighted = (
        reversed_ends(known.timeline.time, known.start, known.stop, _READS).T,
        block.clock.first_known[items],
    )
    return _Reads(time, sighted, (items != PADDING) & is_timed(time) & (sighted <= block.requests.time))


@shared
def _gaps(block: Block, channel: str) -> np.ndarray:
    reads, sighted = _reads(block, channel), block.clock.first_known[block.item]
    return _differences(sighted, sighted <= block.time, reads.sighted, reads.counts, block.requests.offsets)


@compiled
def _differences(
    own_N: np.ndarray, known_N: np.ndarray, other_HR: np.ndarray, known_HR: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    gaps_HN = np.full((len(other_HR), len(own_N)), OLDEST, np.float32)
    for read in range(len(other_HR)):
        for request in range(len(offsets) - 1):
            if known_HR[read, request]:
                start, stop, other = offsets[request], offsets[request + 1], other_HR[read, request]
                gaps, own, known = gaps_HN[read, start:stop], own_N[start:stop], known_N[start:stop]
                for place in range(stop - start):
                    gaps[place] = own[place] - other if known[place] else OLDEST
    return gaps_HN
