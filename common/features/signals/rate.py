"""How often an article is clicked when it is shown."""

import numpy as np

from newsjax.common.features.signals.block import Block
from newsjax.common.features.signals.group import Group, article_channels
from newsjax.common.features.signals.scales import periods
from newsjax.common.features.signals.trend import HALF_LIVES, events
from newsjax.common.log.lists import Entries
from newsjax.common.log.log import PAGES, SHOWN
from newsjax.common.log.tallies import exposure_tally

GROUP = Group("rate", lambda schema: article_channels(schema) if schema.exposures else [])


@GROUP.signal(*HALF_LIVES, ranked=True)
def smoothed(block: Block, channel: str) -> np.ndarray:
    """log((events + 0.5) / (exposures / 20 + 0.5)) / 2, with both decayed, and counted up to the channel's horizon.

    An unlabelled exposure's click is not known, so it counts only against pages.
    """
    if channel == PAGES:
        shown = events(block, SHOWN)
    else:
        tally = exposure_tally(block.ledger, periods(*HALF_LIVES), _labelled)
        shown = tally.before(block.item, block.spread(block.horizon_R(channel)))
    return np.log((events(block, channel).sums[0] + 0.5) / (shown.sums[0] / 20 + 0.5)) / 2


def _labelled(impressions: Entries) -> list[np.ndarray]:
    return [impressions["labelled"]]
