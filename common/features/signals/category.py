"""How much of the reader's history is in the candidate's category, or subcategory."""

import numpy as np

from newsjax.common.features.signals.block import Block
from newsjax.common.features.signals.group import Group
from newsjax.common.features.signals.history import MEANS, history, shares
from newsjax.common.log.compiled import compiled

GROUP = Group("category", lambda schema: [name for name in ("category", "subcategory") if f"article.{name}" in schema])


@GROUP.signal(*MEANS)
def share(block: Block, column: str) -> np.ndarray:
    """2 sqrt(the share of the reads that have the candidate's value); 0 if it has none."""
    ledger = block.ledger
    values = ledger.of_items(column, lambda: ledger.items[column].rank("dense").fill_null(0).to_numpy())
    return 2 * np.sqrt(_shares_of(values[block.item], values[history(block)], shares(block), block.requests.offsets))


@compiled
def _shares_of(own_N: np.ndarray, read_RH: np.ndarray, shares_KHR: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    found_KN = np.zeros((len(shares_KHR), len(own_N)), np.float32)
    totals = np.zeros(max(own_N.max(), read_RH.max()) + 1, np.float32)
    for mean in range(len(shares_KHR)):
        for request in range(len(read_RH)):
            for place in range(read_RH.shape[1]):
                totals[read_RH[request, place]] += shares_KHR[mean, place, request]
            totals[0] = 0
            for candidate in range(offsets[request], offsets[request + 1]):
                found_KN[mean, candidate] = totals[own_N[candidate]]
            for value in read_RH[request]:
                totals[value] = 0
    return found_KN
