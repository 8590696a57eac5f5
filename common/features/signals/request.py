"""The list that is being ranked, and the kinds of page on which an article was listed before.

The kinds are an article's page and any other. An exposure's share is one over the size of its list.
"""

import numpy as np

from newsjax.common.features.signals.block import Block, shared
from newsjax.common.features.signals.group import Group
from newsjax.common.features.signals.scales import amount, periods
from newsjax.common.features.signals.trend import HALF_LIVES
from newsjax.common.log.lists import Entries
from newsjax.common.log.log import PADDING
from newsjax.common.log.tallies import exposure_tally

GROUP = Group("request", lambda schema: [""] if schema.exposures else [])


@GROUP.signal()
def size(block: Block, _: str) -> np.ndarray:
    """log(the number of candidates, up to 100) / 2."""
    return block.spread(np.log(block.sizes_R.clip(1, 100)) / 2)


@GROUP.signal()
def on_article(block: Block, _: str) -> np.ndarray:
    """1 if the list is on an article's page."""
    return block.spread(block.requests.page > PADDING)


@GROUP.signal()
def is_page(block: Block, _: str) -> np.ndarray:
    """1 if the list is on the candidate's own page."""
    return block.item == block.spread(block.requests.page)


@GROUP.signal(*HALF_LIVES, ranked=True)
def same_kind(block: Block, _: str) -> np.ndarray:
    """amount(10 times its decayed shares on this kind of page); on both kinds, for a pageless request."""
    same, other = _shares(block)
    return amount(10 * (same + block.pageless * other))


@GROUP.signal(*HALF_LIVES, ranked=True)
def other_kind(block: Block, _: str) -> np.ndarray:
    """amount(10 times its decayed shares on the other kind of page); 0 for a pageless request."""
    return amount(10 * (~block.pageless * _shares(block)[1]))


@shared
def _shares(block: Block) -> np.ndarray:
    sums = exposure_tally(block.ledger, periods(*HALF_LIVES), _by_kind).before(block.item, block.time).sums
    return np.where(on_article(block, ""), sums[::-1], sums)


def _by_kind(impressions: Entries) -> list[np.ndarray]:
    share, on_page = 1 / np.maximum(impressions["size"], 1), impressions["page"] != PADDING
    return [share * ~on_page, share * on_page]
