"""Works out named signals for any requests: in training, evaluation, prediction and recommending alike."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from newsjax.common.errors import LOG, UserError
from newsjax.common.features.scaling import scale
from newsjax.common.features.schema import Schema
from newsjax.common.features.signals.block import Block
from newsjax.common.features.signals.catalogue import Column, catalogue
from newsjax.common.features.signals.category import overall
from newsjax.common.features.signals.forms import Form, lay_out
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import PAGES
from newsjax.common.log.requests import Requests

_AT_ONCE = 8_000  # candidates, which keeps the working arrays in a CPU's cache
_SLOW_WHEN_WHOLE = 200_000  # clicks
_THREADS = ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "signals")


class Signals:
    """It reads the clock's ledger and holds nothing of the log, so it sees whatever that has observed."""

    def __init__(
        self, clock: Clock, schema: Schema, names: Sequence[str], vectors: Callable[[str], TextVectors]
    ) -> None:
        offered = catalogue(schema)
        if strangers := [name for name in names if name not in offered]:
            raise UserError(f"The run reads the signal `{strangers[0]}`, which this newsjax lacks. Upgrade newsjax.")
        self._clock, self._schema, self._vectors = clock, schema, vectors
        self.names, self._columns = tuple(names), [offered[name] for name in names]
        if any(one.whole for one in self._columns) and len(clock.log.clicks.item) > _SLOW_WHEN_WHOLE:
            LOG.warning(
                "This run's signals walk the whole log, which is slow. Train anew, with --init_from or without."
            )
        # A formula is called once, and its variants fill the rows of a table, from which the columns are laid out.
        calls: dict[Column, list[int]] = defaultdict(list)
        for column in dict.fromkeys(one._replace(form=Form.plain) for one in self._columns):
            calls[column._replace(variant=0)].append(column.variant)
        rows = [call._replace(variant=variant) for call, variants in calls.items() for variant in variants]
        self._rows = np.array([rows.index(one._replace(form=Form.plain)) for one in self._columns])
        self._calls = [(call, len(variants), _index(variants)) for call, variants in calls.items()]
        self._masks: dict[tuple, np.ndarray] = {}
        self._forms = np.array([one.form for one in self._columns])

    def of(self, requests: Requests, scaling: np.ndarray | None = None) -> np.ndarray:
        """[candidates, names]. See `fit_scaling`."""
        signals = np.empty((len(requests.item), len(self.names)), np.float32)

        def fill(some: Requests, place: slice) -> None:
            lay_out(signals[place], self._table(some), self._rows, self._forms, some.offsets)
            if scaling is not None:
                scale(signals[place], scaling)

        _for_blocks(requests, fill)
        return signals

    def reduced(self, requests: Requests, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A number for each candidate, from a function of [names, candidates], all of which must be plain."""
        results = np.empty(len(requests.item), np.float32)

        def fill(some: Requests, place: slice) -> None:
            results[place] = function(self._table(some)[self._rows])

        _for_blocks(requests, fill)
        return results

    def columns(self, groups: Sequence[str], subject: str | None = None) -> np.ndarray:
        """The mask of these groups' columns, or of those among them that are about `subject`.

        `category.overall` is in none: unlike the rest of its group, it says nothing of the reader.
        """
        if (key := (*groups, subject)) not in self._masks:
            chosen = np.array([one.group in groups and subject in (None, one.subject) for one in self._columns])
            self._masks[key] = chosen & [one.formula is not overall for one in self._columns]
        return self._masks[key]

    def subjects(self, group: str) -> list[str]:
        return list(dict.fromkeys(one.subject for one in self._columns if one.group == group))

    def _table(self, requests: Requests) -> np.ndarray:
        blocks = [Block(self._clock, self._schema, self._vectors, requests, whole) for whole in (False, True)]
        table, done = np.empty((self._rows.max() + 1, len(requests.item)), np.float32), 0
        for call, count, variants in self._calls:
            block, rows = blocks[call.whole], table[done : done + count]
            values = call.formula(block, call.subject)
            rows[:] = values if values.ndim == 1 else values[variants]
            if call.subject == PAGES:
                rows *= ~block.pageless
            done += count
        return table


def _index(variants: list[int]) -> slice | list[int]:
    """A slice where one will do, since it copies nothing."""
    return slice(len(variants)) if variants == list(range(len(variants))) else variants


def _for_blocks(requests: Requests, fill: Callable[[Requests, slice], None]) -> None:
    def one(cut: tuple[int, int]) -> None:
        fill(requests.part(*cut), slice(*requests.offsets[list(cut)]))

    if len(requests.item) > _AT_ONCE:
        list(_THREADS.map(one, requests.cuts(_AT_ONCE)))
    elif len(requests.item):
        fill(requests, slice(None))
