"""An article's events in each channel, and its exposures. Ages run to the channel's horizon."""

import numpy as np

from newsjax.common.features.signals.block import Block, shared
from newsjax.common.features.signals.group import Group, counted_channels
from newsjax.common.features.signals.scales import amount, periods, recency
from newsjax.common.log.tallies import Tallied, tally_of

GROUP = Group("trend", counted_channels)
HALF_LIVES = ("5m", "30m", "3h", "1d", "7d")


@GROUP.signal(*HALF_LIVES, ranked=True)
def count(block: Block, channel: str) -> np.ndarray:
    """amount(the sum of 2 ** -(age / half-life) over the article's events)."""
    return amount(events(block, channel).sums[0])


@GROUP.signal()
def first(block: Block, channel: str) -> np.ndarray:
    """recency(the age of its first event)."""
    return recency(events(block, channel).since_first)


@GROUP.signal()
def last(block: Block, channel: str) -> np.ndarray:
    """recency(the age of its last event)."""
    return recency(events(block, channel).since_last)


@shared
def events(block: Block, channel: str) -> Tallied:
    tally = tally_of(block.ledger, channel, periods(*HALF_LIVES))
    return tally.before(block.item, block.spread(block.horizon_R(channel)))
