"""The simulated fortnight. Times are whole seconds from its start."""

import numpy as np
import polars as pl

HOUR = 3600
DAY = 24 * HOUR
DAYS = 14
SPAN = DAYS * DAY
_START = 1_740_960_000  # Monday 3 March 2025, UTC
_TRAFFIC_BY_HOUR = [2, 1, 1, 1, 1, 2, 5, 9, 9, 6, 5, 6, 8, 7, 5, 5, 6, 7, 8, 9, 9, 8, 6, 3]


def moments(share: np.ndarray) -> np.ndarray:
    """The times by which these shares of all traffic have passed, so uniform shares follow the day's rhythm."""
    passed = np.cumsum([0, *_TRAFFIC_BY_HOUR * DAYS])
    return np.interp(share, passed / passed[-1], np.arange(len(passed)) * HOUR).astype(np.int64)


def dates(times: np.ndarray) -> pl.Series:
    """These times as UTC datetimes."""
    return pl.Series((_START + times) * 1000).cast(pl.Datetime("ms"))
