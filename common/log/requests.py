"""Requests: a user, a time and the candidates to score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from newsjax.common.log.lists import taken
from newsjax.common.log.log import NOBODY, Timeline
from newsjax.common.log.ragged import offsets_of, row_numbers, spans


@dataclass(frozen=True)
class Requests:
    """Request r's candidates lie at `offsets[r]:offsets[r + 1]` of `item` and of each of `columns`."""

    user: np.ndarray  # rows of Log.users
    time: np.ndarray
    page: np.ndarray  # the item that it is shown on, or PADDING
    context: Mapping[str, np.ndarray]  # the declared `context.*` fields, encoded: [requests, width]
    offsets: np.ndarray
    item: np.ndarray  # rows of Log.items
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # label, position, truth, signals, freshness
    history: Timeline | None = None  # reads that take the place of the log's
    up_to_date: bool = False  # whether a reader's own past is known to the last click, even under frozen feedback
    marks: Mapping[str, np.ndarray] = field(default_factory=dict)  # `marks_of` the context
    history_row: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # with `history`: each one's in it

    def __len__(self) -> int:
        return len(self.user)

    def owners(self) -> np.ndarray:
        """The request of each candidate."""
        return row_numbers(self.offsets)

    def take(self, rows: np.ndarray) -> Requests:
        index, offsets = spans(self.offsets[rows], self.offsets[rows + 1])
        columns = {name: values.take(index, 0) for name, values in self.columns.items()}
        return self.without_candidates(rows).offering(offsets, self.item[index], **columns)

    def part(self, first: int, stop: int) -> Requests:
        """These adjacent requests, without copying their candidates."""
        place = slice(self.offsets[first], self.offsets[stop])
        columns = {name: values[place] for name, values in self.columns.items()}
        asking = self.without_candidates(np.arange(first, stop))
        return asking.offering(self.offsets[first : stop + 1] - place.start, self.item[place], **columns)

    def cuts(self, candidates: int) -> list[tuple[int, int]]:
        """Parts that hold every candidate, about this many each."""
        firsts = np.searchsorted(self.offsets, np.arange(0, len(self.item), candidates), "right") - 1
        return list(pairwise([*np.unique(firsts).tolist(), len(self)]))

    def in_blocks(self, candidates: int) -> Iterator[Requests]:
        return (self.part(*cut) for cut in self.cuts(candidates))

    def without_candidates(self, rows: np.ndarray) -> Requests:
        return replace(
            self,
            user=self.user[rows],
            time=self.time[rows],
            page=self.page[rows],
            context=taken(self.context, rows),
            marks=taken(self.marks, rows),
            history_row=self.history_row[rows] if self.history else self.history_row,
            offsets=np.zeros(len(rows) + 1, np.int64),
            item=self.item[:0],
            columns={},
        )

    def offering(self, offsets: np.ndarray, item: np.ndarray, **columns: np.ndarray) -> Requests:
        """The same requests with other candidates."""
        return replace(self, offsets=offsets, item=item, columns=columns)


def concatenate(parts: Sequence[Requests]) -> Requests:
    """Requests of one log, end to end, with the columns that all of them have."""
    if len(parts) == 1:
        return parts[0]
    shared = [name for name in parts[0].columns if all(name in part.columns for part in parts)]
    return replace(
        parts[0],
        user=np.concatenate([part.user for part in parts]),
        time=np.concatenate([part.time for part in parts]),
        page=np.concatenate([part.page for part in parts]),
        context={name: np.concatenate([part.context[name] for part in parts]) for name in parts[0].context},
        marks={name: np.concatenate([part.marks[name] for part in parts]) for name in parts[0].marks},
        history_row=np.concatenate([part.history_row for part in parts]),
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        item=np.concatenate([part.item for part in parts]),
        columns={name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
    )


def from_nobody(time: np.ndarray, pools: Sequence[np.ndarray]) -> Requests:
    """A request at each time for the articles of its pool, from a reader without a past."""
    user, offsets = np.full(len(time), NOBODY, np.int32), offsets_of(np.array([len(pool) for pool in pools]))
    return Requests(user, time, np.zeros_like(user), {}, offsets, np.concatenate(pools))
