"""Sorting rows by several integer columns, and settling the rows that tie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl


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
    order, starts = np.arange(size, dtype=np.int32), np.arange(size) == 0
    digits = [_Digits(column) for column in columns] if size else []
    places: np.ndarray | slice = slice(None)
    key = np.zeros(size, np.uint64)
    while len(key) and any(column.left for column in digits):
        index_bits = (len(key) - 1).bit_length()
        room = 64 - index_bits - int(key[-1]).bit_length()
        rows = places if isinstance(places, slice) else order[places]
        for column in digits:
            room -= column.shift_into(key, rows, room)
        key <<= index_bits
        key |= np.arange(len(key), dtype=np.uint32)
        key.sort()
        index = key.astype(np.uint32).view(np.int32) & ((1 << index_bits) - 1)
        order[places] = index if isinstance(rows, slice) else rows[index]
        key >>= index_bits
        starts[places] = changes(key)
        if any(column.left for column in digits):
            places = _tied(starts)
            key = np.cumsum(starts[places], dtype=np.uint64)
    return Runs(order, starts)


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
