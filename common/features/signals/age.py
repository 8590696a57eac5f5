"""How old an article is. It is sighted when it is published, shown or has an event in any channel."""

import numpy as np

from newsjax.common.features.signals.block import Block
from newsjax.common.features.signals.group import Group, counted_channels
from newsjax.common.features.signals.scales import OLDEST, recency
from newsjax.common.features.signals.trend import events
from newsjax.common.log.log import PAGES
from newsjax.common.log.splits import is_timed

GROUP = Group("age", lambda schema: [""])


@GROUP.signal()
def published(block: Block, _: str) -> np.ndarray:
    """recency(the time since its publication)."""
    return _since(block.clock.published[block.item], block)


@GROUP.signal(ranked=True)
def sighted(block: Block, _: str) -> np.ndarray:
    """recency(the time since its first sighting was known)."""
    return _since(block.clock.first_known[block.item] - 1, block)


@GROUP.signal()
def touched(block: Block, _: str) -> np.ndarray:
    """The greatest `trend.last` over the channels."""
    ages = {channel: events(block, channel).since_last for channel in counted_channels(block.schema)}
    if PAGES in ages:
        ages[PAGES] = np.where(block.pageless, np.inf, ages[PAGES])
    return recency(np.min(list(ages.values()), 0))


@GROUP.signal()
def unseen(block: Block, _: str) -> np.ndarray:
    """1 if the request has a time, and knows of no sighting."""
    return (block.clock.first_known[block.item] > block.time) & is_timed(block.time)


def _since(time: np.ndarray, block: Block) -> np.ndarray:
    return recency(np.where(time < block.time, block.time - time, OLDEST))
