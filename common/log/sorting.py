"""Sorting rows by several integer columns, and settling the rows that tie."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

# Ties are settled about this many rows at a time, which bounds memory and leaves more bits for the key.
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Runs:
    """Rows in sorted order, as runs of equal keys."""

    order: np.ndarray  # the rows; equal ones keep their order
    starts: np.ndarray  # bool, along `order`: whether a run starts here

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first row of each run."""
        return self.order if self.starts.all() else self.order[self.starts]

    @cached_property
    def tied(self) -> np.ndarray:
        """The places in `order` of the runs that hold several rows."""
        return _tied(self.starts)

    def least(self, values: pl.Series, *, descending: bool = False) -> np.ndarray:
        """Each run's row with the least value, null being last. Ids compare as text."""
        if not len(self.tied):
            return self.order
        rows, starts = self.order[self.tied], self.starts[self.tied]
        rivals = values.gather(rows)
        rivals = rivals.cast(pl.String) if rivals.dtype.is_integer() else rivals
        ranked = pl.DataFrame({"run": np.cumsum(starts), "value": rivals, "row": rows})
        chosen = self.order.copy()
        chosen[self.tied] = ranked.sort("run", "value", descending=[False, descending], nulls_last=True)["row"]
        return chosen[self.starts]


def sort_rows(*columns: np.ndarray) -> Runs:
    """`np.lexsort(columns[::-1])` for integers of any range, many times faster.

    NumPy sorts values far faster than it finds their order. So as many leading bits as fit are packed into 64 above
    the row's number and sorted, and only the rows that still tie go round again with the next bits.
    """
    size = len(columns[0])
    runs = Runs(np.arange(size, dtype=np.int32), np.zeros(size, bool))
    if size:
        _refine(runs, slice(None), np.zeros(size, np.uint64), [_Digits(column) for column in columns])
    return runs


def _refine(runs: Runs, places: np.ndarray | slice, key: np.ndarray, digits: list[_Digits]) -> None:
    """Sorts the runs at `places`, which `key` numbers, by the bits that are left in `digits`."""
    rows = runs.order[places]
    index_bits = (len(key) - 1).bit_length()
    room = 64 - index_bits - int(key[-1]).bit_length()
    for column in digits:
        room -= column.shift_into(key, places if isinstance(places, slice) else rows, room)
    key <<= index_bits
    key |= np.arange(len(key), dtype=np.uint32)
    key.sort()
    runs.order[places] = rows[key.astype(np.uint32) & ((1 << index_bits) - 1)]
    key >>= index_bits
    runs.starts[places] = starts = changes(key)
    del key
    if not any(column.left for column in digits):
        return
    cuts = np.flatnonzero(starts)
    cuts = np.unique(cuts[np.searchsorted(cuts, np.arange(0, cuts[-1] + 1, _BLOCK))])
    for start, stop in pairwise([*cuts, len(starts)]):
        if len(tied := start + _tied(starts[start:stop])):
            inner = tied if isinstance(places, slice) else places[tied]
            _refine(runs, inner, np.cumsum(starts[tied], dtype=np.uint64), [copy(column) for column in digits])


def changes(values: np.ndarray) -> np.ndarray:
    """Whether each value is the first, or differs from the one before it."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _tied(starts: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~(starts & np.append(starts[1:], True)))


class _Digits:
    """The bits of a column's distance from its least value, handed out from the highest."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values.view(np.uint8) if values.dtype == bool else values
        self.low = self.values.min()
        self.width = self.left = (int(self.values.max()) - int(self.low)).bit_length()

    def shift_into(self, key: np.ndarray, rows: np.ndarray | slice, room: int) -> int:
        """Appends up to `room` bits to `key`, and says how many."""
        count = min(room, self.left)
        if count:
            # A difference that wraps round is still right as an unsigned number.
            bits = (self.values[rows] - self.low).view(f"u{self.values.itemsize}")
            if self.left < self.width:
                bits &= (1 << self.left) - 1
            self.left -= count
            if self.left:
                bits >>= self.left
            key <<= count
            key |= bits
        return count


def falling_bits(scores: np.ndarray) -> np.ndarray:
    """uint32 that rise as float32 `scores` fall. Joined with another key in an int64, they sort very fast."""
    bits = (np.float32(0) - scores).view(np.int32)  # 0 - x also gives -0.0 and 0.0 the same bits
    bits ^= (bits >> 31) | np.int32(-(2**31))
    return bits.view(np.uint32)


def best_first(scores: np.ndarray) -> np.ndarray:
    """A stable `argsort` of falling float32 scores, along the last axis."""
    keys = falling_bits(scores).astype(np.int64) << 31 | np.arange(scores.shape[-1])
    keys.sort()
    return keys & (2**31 - 1)
