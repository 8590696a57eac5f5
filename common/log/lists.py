"""A list of entries for each key, in order of time. Any list can grow without the others being touched."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from newsjax.common.log.compiled import compiled, place_of
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.sorting import sort_rows

Entries = dict[str, np.ndarray]  # columns of one length, with `key` and `time` among them


class Lists:
    """Key k's entries lie at `start[k]:stop[k]` of every column. Until one grows, the arrays are the given ones."""

    def __init__(self, offsets: np.ndarray, **columns: np.ndarray) -> None:
        offsets = _borrowed(offsets)
        self.start, self.stop = offsets[:-1], offsets[1:]
        self.columns = {name: _borrowed(column) for name, column in columns.items()}
        self._end, self._used = offsets[1:], int(offsets[-1])  # of each list's room, and of all of it
        self._packed: np.ndarray | None = offsets
        # Each is told the keys that have grown, and how many of their entries are where they were.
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
        self._move(keys[full], (sizes + counts)[full] * 3 // 2 + 2)
        places, _ = spans(self.stop[keys], self.stop[keys] + counts)
        for name, column in self.columns.items():
            column[places] = entries[name]
        self.stop[keys] += counts
        for follower in self.followers:
            follower(keys, np.where(full, 0, sizes))

    def _move(self, keys: np.ndarray, rooms: np.ndarray) -> None:
        """To the end of the columns. Rooms grow by half, so what is left behind is at most twice what is in use."""
        offsets = self._used + offsets_of(rooms)
        start, stop = offsets[:-1], offsets[:-1] + self.stop[keys] - self.start[keys]
        (old, _), (new, _) = spans(self.start[keys], self.stop[keys]), spans(start, stop)
        self._used = int(offsets[-1])
        self.columns = {name: grown(column, self._used) for name, column in self.columns.items()}
        for column in self.columns.values():
            column[new] = column[old]
        self.start[keys], self.stop[keys], self._end[keys] = start, stop, offsets[1:]

    def _between(self, keys: np.ndarray, start: np.ndarray, stop: np.ndarray) -> Entries:
        places, _ = spans(start, stop)
        return {"key": keys.repeat(stop - start), **taken(self.columns, places)}


@compiled
def first_from(time: np.ndarray, start: np.ndarray, stop: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """`bisect` for flat arrays, without its fixed cost."""
    found = np.empty(len(start), np.int64)
    for one in range(len(start)):
        found[one] = place_of(time, start[one], stop[one], horizon[one])
    return found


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
    larger = np.zeros((max(size, len(array)) * 5 // 4 + 1, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _borrowed(array: np.ndarray) -> np.ndarray:
    """So that `grown` copies it before anything is written."""
    view = array.view()
    view.flags.writeable = False
    return view
