"""The reader's latest `data.history` reads, as the signals of content weigh them."""

import numpy as np

from newsjax.common.features.signals.block import Block, latest_reads, shared
from newsjax.common.log.log import PADDING

MEANS = ("all", "lately")
_HALF_LIFE = 5  # reads


def history(block: Block) -> np.ndarray:
    """[requests, H] items, newest first."""
    return latest_reads(block, block.clock.log.target, block.schema.history)


@shared
def shares(block: Block) -> np.ndarray:
    """[MEANS, H, requests] weights that add up to one: equal, and halving every five reads."""
    read_HR = history(block).T != PADDING
    decays = np.exp2(-np.arange(len(read_HR)) / np.array([[np.inf], [_HALF_LIFE]]), dtype=np.float32)
    weights = read_HR * decays[..., None]
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)
