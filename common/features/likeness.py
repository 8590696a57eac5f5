"""How like a reader's latest reads each candidate is. Histories here are [requests, H], newest first."""

from typing import Protocol

import numpy as np

from newsjax.common.log.log import PADDING
from newsjax.common.log.ragged import offsets_of, spans
from newsjax.common.log.requests import Requests

_HALF_LIFE = 5  # reads
_WIDTH = 16  # candidates that are compared with one history in one matrix product
_ROWS = 64


class Vectors(Protocol):
    """An [items, width] array, or what reads like one."""

    def take(self, items: np.ndarray, /, axis: int) -> np.ndarray: ...


def shared_values(values: np.ndarray, history_RH: np.ndarray, requests: Requests) -> np.ndarray:
    """[candidates, 2]: the root of the share of reads with the candidate's value, in all and lately. 0 is no value."""
    owner, own = requests.owners(), values[requests.item]
    same_NH = (values[history_RH][owner] == own[:, None]) & (own[:, None] != 0)
    return 2 * np.sqrt(np.einsum("nh,nhk->nk", same_NH.astype(np.float32), _shares(history_RH)[owner]))


def likeness(vectors: Vectors, history_RH: np.ndarray, requests: Requests) -> np.ndarray:
    """[candidates, 6] of cosines with the reads: two means, the latest, the greatest, and two soft maxima."""
    owner = requests.owners()
    cosines_NH, shares_NHK = _cosines(vectors, history_RH, requests), _shares(history_RH)[owner]
    means = np.einsum("nh,nhk->nk", cosines_NH, shares_NHK)
    maxima = [
        np.log(np.maximum((np.exp(sharpness * cosines_NH) * shares_NHK[..., 0]).sum(1), 1e-9)) / sharpness
        for sharpness in (3, 10)
    ]
    columns = np.column_stack([2 * means, cosines_NH[:, 0], cosines_NH.max(1), *maxima])
    return 4 * columns * (history_RH[owner, :1] != PADDING)


def _shares(history_RH: np.ndarray) -> np.ndarray:
    """[requests, H, 2] weights that add up to one: equal, and halving every few reads."""
    decay = np.exp2(-np.arange(history_RH.shape[1])[:, None] / np.array([np.inf, _HALF_LIFE]), dtype=np.float32)
    weights = (history_RH != PADDING)[..., None] * decay
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)


def _cosines(vectors: Vectors, history_RH: np.ndarray, requests: Requests) -> np.ndarray:
    """[candidates, H]. Requests are cut into rows of equal width, so that ragged ones make batched products."""
    lengths = np.diff(requests.offsets)
    pieces = -(-lengths // _WIDTH)
    place, piece_offsets = spans(np.zeros_like(lengths), lengths)[0], offsets_of(pieces)
    slots = (piece_offsets[:-1] * _WIDTH).repeat(lengths) + place
    items = np.zeros(piece_offsets[-1] * _WIDTH, np.int32)
    items[slots] = requests.item
    items, histories = items.reshape(-1, _WIDTH), history_RH.repeat(pieces, 0)
    blocks = [
        vectors.take(items[row : row + _ROWS], axis=0) @ vectors.take(histories[row : row + _ROWS], axis=0).mT
        for row in range(0, len(items), _ROWS)
    ]
    return np.concatenate(blocks).reshape(-1, history_RH.shape[1])[slots]
