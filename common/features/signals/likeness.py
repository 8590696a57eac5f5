"""Cosines between the candidate's text vector and the history's: as they are (`text`), and in the space of `taste`.

All are 0 for a reader without a history.
"""

import numpy as np

from newsjax.common.features.signals.block import Block, shared
from newsjax.common.features.signals.group import Group
from newsjax.common.features.signals.history import MEANS, history, shares
from newsjax.common.features.taste import Vectors
from newsjax.common.log.log import PADDING
from newsjax.common.log.ragged import offsets_of, spans

TEXT_SPACE, TASTE_SPACE = "titles", "readers"
TEXT = Group("text", lambda schema: [TEXT_SPACE] if "article.vector" in schema else [])
TASTE = Group("taste", lambda schema: [TASTE_SPACE] if "article.vector" in schema else [], TEXT.signals)
_SHARPNESS = (3, 10)
_WIDTH = 16  # candidates that are compared with one history in one matrix product
_ROWS = 16


@TEXT.signal(*MEANS)
def mean(block: Block, space: str) -> np.ndarray:
    """8 times the mean cosine."""
    return 8 * np.einsum("hn,khn->kn", _cosines(block, space), _shares(block))


@TEXT.signal()
def latest(block: Block, space: str) -> np.ndarray:
    """4 times the cosine with the latest read."""
    return 4 * _cosines(block, space)[0]


@TEXT.signal()
def greatest(block: Block, space: str) -> np.ndarray:
    """4 times the greatest cosine, where a history that is not full counts as having one of 0."""
    return 4 * _cosines(block, space).max(0)


@TEXT.signal(*map(str, _SHARPNESS))
def soft_greatest(block: Block, space: str) -> np.ndarray:
    """4 log(the mean of exp(sharpness * cosine)) / sharpness."""
    cosines_HN, shares_HN = _cosines(block, space), _shares(block)[0]
    means = [np.einsum("hn,hn->n", np.exp(sharpness * cosines_HN), shares_HN) for sharpness in _SHARPNESS]
    return 4 * np.log(np.where(shares_HN[0] > 0, means, 1)) / np.array(_SHARPNESS, np.float32)[:, None]


@shared
def _shares(block: Block) -> np.ndarray:
    return block.spread(shares(block))


@shared
def _cosines(block: Block, space: str) -> np.ndarray:
    vectors, history_RH = block.vectors(space), history(block)
    own_R = vectors.spaces_of(block.ledger.user_ids, block.user_R)
    rows_RH, rows_N = vectors.rows(history_RH, own_R[:, None]), vectors.rows(block.item, block.spread(own_R))
    return cosines(vectors, rows_RH, rows_N, block.sizes_R)


def cosines(vectors: Vectors, history_RH: np.ndarray, item: np.ndarray, sizes_R: np.ndarray) -> np.ndarray:
    """[H, candidates]. Requests are cut into rows of equal width, so that ragged ones make batched products."""
    pieces = -(-sizes_R // _WIDTH)
    place, piece_offsets = spans(np.zeros_like(sizes_R), sizes_R)[0], offsets_of(pieces)
    slots = (piece_offsets[:-1] * _WIDTH).repeat(sizes_R) + place
    items = np.full(piece_offsets[-1] * _WIDTH, PADDING, np.int64)
    items[slots] = item
    items, histories = items.reshape(-1, _WIDTH), history_RH.repeat(pieces, 0)
    blocks = [
        vectors.take(items[row : row + _ROWS], axis=0) @ vectors.take(histories[row : row + _ROWS], axis=0).mT
        for row in range(0, len(items), _ROWS)
    ]
    return np.ascontiguousarray(np.concatenate(blocks).reshape(-1, history_RH.shape[1])[slots].T)
