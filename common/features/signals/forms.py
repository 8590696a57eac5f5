"""A signal as it is, or set against the request's other candidates."""

from enum import IntEnum

import numpy as np

from newsjax.common.log.compiled import compiled, helper

_TIE = 0.01  # Values this near share their places, so that rounding cannot make a rank jump.


class Form(IntEnum):
    """`relative` is (x - mean) / sqrt(variance + 0.01) over the request, within -4 and 4.

    `rank` is 2 / (1 + how many others are greater). One counts for half if it is equal, and whole from 0.005 more.
    """

    plain = 0
    relative = 1
    rank = 2


@compiled
def lay_out(out: np.ndarray, table: np.ndarray, rows: np.ndarray, forms: np.ndarray, offsets: np.ndarray) -> None:
    """Column c of `out` is `table[rows[c]]` in the form `forms[c]`."""
    for request in range(len(offsets) - 1):
        start, stop = offsets[request], offsets[request + 1]
        for column in range(len(rows)):
            values, laid = table[rows[column], start:stop], out[start:stop, column]
            if forms[column] == Form.relative:
                _relative(laid, values)
            elif forms[column] == Form.rank:
                _rank(laid, values)
            else:
                for place in range(len(values)):
                    laid[place] = values[place]


@helper
def _relative(out: np.ndarray, values: np.ndarray) -> None:
    mean, variance = np.float32(0), np.float32(0)
    for value in values:
        mean += value
    mean /= np.float32(len(values))
    for value in values:
        variance += (value - mean) * (value - mean)
    scale = np.float32(1) / np.sqrt(variance / np.float32(len(values)) + np.float32(0.01))
    for place in range(len(values)):
        out[place] = min(max((values[place] - mean) * scale, np.float32(-4)), np.float32(4))


@helper
def _rank(out: np.ndarray, values: np.ndarray) -> None:
    """It slides a window of near values along the sorted ones, so a long list does not cost its square."""
    order = np.argsort(values)
    low, high, near = 0, 0, 0.0
    for place in order:
        own = np.float64(values[place])
        while high < len(order) and values[order[high]] < own + _TIE / 2:
            near += values[order[high]]
            high += 1
        while values[order[low]] < own - _TIE / 2:
            near -= values[order[low]]
            low += 1
        greater = len(order) - high + (near - own * (high - low)) / _TIE + (high - low - 1) / 2
        out[place] = 2 / (1 + greater)
