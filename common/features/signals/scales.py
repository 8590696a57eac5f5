"""The fixed functions that bring counts and ages to about unit size, so that no signal is fitted."""

import functools

import numpy as np

from newsjax.common.log.splits import DAY, HOUR, MINUTE

OLDEST = 365 * DAY  # also stands for never
_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY}
_MOMENT = 10_000  # milliseconds


@functools.cache
def periods(*labels: str) -> tuple[int, ...]:
    """In milliseconds, from such as `30m`, `3h` and `7d`."""
    return tuple(int(label[:-1]) * _UNITS[label[-1]] for label in labels)


def amount(count: np.ndarray) -> np.ndarray:
    """log(1 + 4 count) / 2."""
    return np.log(1 + 4 * count) / 2


def recency(age: np.ndarray) -> np.ndarray:
    """log((a year + 10 s) / (age + 10 s)) / 5: about 3 for what has just happened, and 0 for a year ago or never."""
    return np.log((OLDEST + _MOMENT) / (np.minimum(age.astype(np.float32, copy=False), OLDEST) + _MOMENT)) / 5


def decay(age: np.ndarray, half_life: int) -> np.ndarray:
    """2 ** -(age / half-life). It stops short of subnormal numbers, which are slow."""
    return np.exp(np.maximum(age * np.float32(-np.log(2) / half_life), -41))
