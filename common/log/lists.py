"""A list of entries for each key, in order of time. Any list can grow without the others being touched."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from newsjax.common.log.compiled import compiled
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.searching import first_from
from newsjax.common.log.sorting import sort_rows

Entries = dict[str, np.ndarray]  # columns of one length, with `key` and `time` among them

_SPARE = 8  # an array grows by one part in so many


class Move(NamedTuple):
    """Lists of these sizes go from `old` to `new`, in this order, in columns that then have `used` places."""

    old: np.ndarray
    new: np.ndarray
    sizes: np.ndarray
    used: int

    def applied(self, array: np.ndarray) -> np.ndarray:
        """The array, grown if need be, with its rows moved."""
        array = grown(array, self.used)
        width = math.prod(array.shape[1:])
        _copy_ranges(array.reshape(-1), self.old * width, self.new * width, self.sizes * width)
        return array


class Lists:
    """Key k's entries lie at `start[k]:stop[k]` of every column. Until one grows, the arrays are the given ones."""

    def __init__(self, offsets: np.ndarray, **columns: np.ndarray) -> None:
        offsets = _borrowed(offsets)
        self.start, self.stop = offsets[:-1], offsets[1:]
        self.columns = {name: _borrowed(column) for name, column in columns.items()}
        self._end, self._used = offsets[1:], int(offsets[-1])  # of each list's room, and of all of it
        self._packed: np.ndarray | None = offsets
        self.movers: list[Callable[[Move], None]] = []  # for what is kept beside the entries' places
        # Each is told the keys that have grown, and how many entries they had.
        self.followers: list[Callable[[np.ndarray, np.ndarray], None]] = []

    @classmethod
    def of(cls, entries: Entries, keys: int) -> Lists:
        """From entries that are sorted by key and time."""
        offsets = np.searchsorted(entries["key"], np.arange(keys + 1, dtype=entries["key"].dtype))
        return cls(offsets, **{name: column for name, column in entries.items() if name != "key"})

    @property
    def time(self) -> np.ndarray:
        return self.columns["time"]

    @property
    def item(self) -> np.ndarray:
        """Where the keys are readers."""
        return self.columns["item"]

    def arrays(self, *names: str) -> tuple[np.ndarray, ...]:
        """For a compiled loop: start, stop, time, and these columns."""
        return self.start, self.stop, self.time, *(self.columns[name] for name in names)

    def entries(self, keys: np.ndarray | None = None) -> Entries:
        """Of these keys, which are sorted, or of all."""
        if keys is None and self._packed is not None:
            return {"key": row_numbers(self._packed), **self.columns}
        keys = np.arange(len(self.start), dtype=np.int32) if keys is None else keys
        return self._between(keys, self.start[keys], self.stop[keys])

    def at(self, key: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of each key's entries of exactly its time, and which of the keys each belongs to."""
        places, offsets = spans(
            *(first_from(self.time, self.start[key], self.stop[key], one) for one in (time, time + 1))
        )
        return places, row_numbers(offsets)

    def make_keys(self, count: int) -> None:
        """So that there are at least this many."""
        self.start, self.stop, self._end = (grown(one, count) for one in (self.start, self.stop, self._end))
        self._packed = None

    def cut(self, changes: Entries) -> Entries:
        """Takes out and returns the end of each changed key's list, from the time of its earliest change."""
        keys, number = np.unique(changes["key"], return_inverse=True)
        since = np.full(len(keys), np.iinfo(np.int64).max)
        np.minimum.at(since, number, changes["time"])
        self.make_keys(0)
        first = first_from(self.time, self.start[keys], self.stop[keys], since)
        ends = self._between(keys, first, self.stop[keys])
        self.stop[keys] = first
        return ends

    def extend(self, entries: Entries) -> None:
        """They are sorted by key and time, and none is earlier than the end of its list."""
        keys, counts = np.unique(entries["key"], return_counts=True)
        self.make_keys(0)
        sizes = self.stop[keys] - self.start[keys]
        full = self.stop[keys] + counts > self._end[keys]
        self._give_room(keys[full], (sizes + counts)[full] * 5 // 4 + 2)
        places, _ = spans(self.stop[keys], self.stop[keys] + counts)
        for name, column in self.columns.items():
            column[places] = entries[name]
        self.stop[keys] += counts
        for follower in self.followers:
            follower(keys, sizes)

    def get_ready_to_grow(self) -> None:
        """Copies the given arrays now, as the first change otherwise would."""
        self.make_keys(0)
        self._move(np.zeros(0, np.int64), np.zeros(0, np.int64), self._used)

    def _give_room(self, keys: np.ndarray, rooms: np.ndarray) -> None:
        """At the end of the columns, which do not grow while much of them is vacant."""
        if self._used + rooms.sum() > len(self.time) and self._vacant() > self._used // (2 * _SPARE):
            order = np.argsort(self.start, kind="stable")
            self._move(order, (self._end - self.start)[order], 0)
        self._move(keys, rooms, self._used)

    def _vacant(self) -> int:
        """The places that moved lists have left behind."""
        return self._used - int((self._end - self.start).sum())

    def _move(self, keys: np.ndarray, rooms: np.ndarray, first: int) -> None:
        offsets = first + offsets_of(rooms)
        move = Move(self.start[keys], offsets[:-1], self.stop[keys] - self.start[keys], int(offsets[-1]))
        for name, column in self.columns.items():
            self.columns[name] = move.applied(column)
        self.start[keys], self.stop[keys], self._end[keys] = move.new, move.new + move.sizes, offsets[1:]
        self._used = move.used
        for mover in self.movers:
            mover(move)

    def _between(self, keys: np.ndarray, start: np.ndarray, stop: np.ndarray) -> Entries:
        places, _ = spans(start, stop)
        return {"key": keys.repeat(stop - start), **taken(self.columns, places)}


@compiled
def _copy_ranges(out: np.ndarray, old: np.ndarray, new: np.ndarray, sizes: np.ndarray) -> None:
    """In order and forwards, so a range may slide down over itself."""
    for one in range(len(sizes)):
        source, target = out[old[one] : old[one] + sizes[one]], out[new[one] : new[one] + sizes[one]]
        for place in range(len(source)):
            target[place] = source[place]


def taken(entries: Mapping[str, np.ndarray], rows: np.ndarray) -> Entries:
    """`rows` are indices or a mask."""
    return {name: column[rows] for name, column in entries.items()}


def by_time(entries: Entries) -> Entries:
    """Sorted by key and time."""
    return taken(entries, sort_rows(entries["key"], entries["time"]).order)


def joined(parts: Sequence[Entries]) -> Entries:
    """With the columns of the first."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def grown(array: np.ndarray, size: int) -> np.ndarray:
    """The array if it can be written to and has `size` rows, or else a copy with zeros after it, and some to spare."""
    if array.flags.writeable and len(array) >= size:
        return array
    larger = np.zeros((max(size, len(array)) * (_SPARE + 1) // _SPARE + 1, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _borrowed(array: np.ndarray) -> np.ndarray:
    """So that `grown` copies it before anything is written."""
    view = array.view()
    view.flags.writeable = False
    return view
