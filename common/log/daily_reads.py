"""Everybody's reads in each category, or other value of an article's column, as of each midnight."""

import numpy as np

from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries
from newsjax.common.log.splits import DAY


def codes_of(ledger: Ledger, column: str) -> np.ndarray:
    """A small number for each item's value; 0 stands for none."""
    return ledger.of_items(column, lambda: ledger.items[column].rank("dense").fill_null(0).to_numpy())


class DailyReads:
    """It follows the ledger, and counts anew only once an article that has been read gets another code."""

    _codes: np.ndarray
    _days: np.ndarray
    _totals_DV: np.ndarray

    def __init__(self, ledger: Ledger, column: str) -> None:
        self._ledger, self._column = ledger, column
        self._count()
        ledger.followers.append(self._follow)

    def before(self, day: np.ndarray) -> np.ndarray:
        """[days, codes]: the reads before each of these days, which count from 1970."""
        with self._ledger.lock:
            self._take_codes()
        return self._totals_DV[self._days.searchsorted(day)]

    def _take_codes(self) -> bool:
        """Whether it had to count anew."""
        codes, old = codes_of(self._ledger, self._column), self._codes
        if codes is old:
            return False
        lists, moved = self._ledger.by_article(self._ledger.log.target), np.flatnonzero(codes[: len(old)] != old)
        if codes.max() != old.max() or (lists.stop[moved] > lists.start[moved]).any():
            self._count()
            return True
        self._codes = codes
        return False

    def _follow(self, channel: str, gained: Entries) -> None:
        if channel != self._ledger.log.target or self._take_codes():
            return
        days = gained["time"] // DAY
        for day in np.unique(days):
            place = self._days.searchsorted(day)
            if day not in self._days:
                self._days = np.insert(self._days, place, day)
                self._totals_DV = np.insert(self._totals_DV, place, self._totals_DV[place], 0)
            codes = self._codes[gained["item"][days == day]]
            self._totals_DV[place + 1 :] += np.bincount(codes, minlength=self._totals_DV.shape[1])

    def _count(self) -> None:
        """The days that have a read, and the totals before each and after the last."""
        codes, reads = codes_of(self._ledger, self._column), self._ledger.by_article(self._ledger.log.target).entries()
        day, width = (reads["time"] // DAY).astype(np.int32), int(codes.max()) + 1
        days = np.sort(np.unique_values(day))
        cells = (days.searchsorted(day) + 1) * width + codes[reads["key"]]
        self._totals_DV = np.bincount(cells, minlength=(len(days) + 1) * width).reshape(-1, width).cumsum(0)
        self._days, self._codes = days, codes


def daily_reads(ledger: Ledger, column: str) -> DailyReads:
    return ledger.kept((DailyReads, column), lambda: DailyReads(ledger, column))
