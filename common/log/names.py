"""From a few ids to their rows, without scanning a table. `ids.py` is for whole columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl


class Names:
    """Those of a log, which are sorted, and those that came after it. An id that has been found is remembered."""

    def __init__(self, column: pl.Series, start: int, stop: int) -> None:
        self._sorted, self._start = column[start:stop], start
        self._rows: dict[str | None, int] = {}
        self._sought = frozenset[str]()  # the latest, so that a new id is not sought at each stage of one request

    def rows(self, ids: Sequence[str | None], missing: int) -> np.ndarray:
        unmet = [name for name in ids if name not in self._rows and name is not None]
        if len(self._sorted) and not self._sought.issuperset(unmet):
            self._find(unmet)
        return np.array([self._rows.get(name, missing) for name in ids], np.int32)

    def unknown(self, ids: Sequence[str | None]) -> list[str]:
        """Each once, in order."""
        return sorted({name for name, row in zip(ids, self.rows(ids, -1), strict=True) if row < 0 and name is not None})

    def add(self, ids: Sequence[str], first_row: int) -> None:
        self._rows.update(zip(ids, range(first_row, first_row + len(ids)), strict=True))

    def _find(self, ids: Sequence[str]) -> None:
        places = self._sorted.search_sorted(pl.Series(ids, dtype=pl.String), "left").to_numpy()
        there = self._sorted.gather(places.clip(None, len(self._sorted) - 1)).to_list()
        for name, place, found in zip(ids, places.tolist(), there, strict=True):
            if found == name:
                self._rows[name] = self._start + place
        self._sought = frozenset(ids)
