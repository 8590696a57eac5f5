"""Rows of unequal length, kept as one flat array and the offsets where rows start."""

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """[rows + 1] offsets for rows of these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def row_numbers(offsets: np.ndarray) -> np.ndarray:
    """The row of each flat element."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def spans(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges `start[i]:stop[i]` laid end to end, and their offsets."""
    offsets = offsets_of(stop - start)
    return np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], stop - start), offsets


def padded(values: np.ndarray, start: np.ndarray, stop: np.ndarray, width: int) -> np.ndarray:
    """[rows, width, ...]: the first `width` of `values[start[i]:stop[i]]`, then zeros."""
    if not len(values):
        return np.zeros((len(start), width, *values.shape[1:]), values.dtype)
    index = start[:, None] + np.arange(width)
    rows = values.take(index, axis=0, mode="clip")
    rows[index >= stop[:, None]] = 0
    return rows


def reversed_ends(values: np.ndarray, start: np.ndarray, stop: np.ndarray, width: int) -> np.ndarray:
    """[rows, width]: the last `width` of `values[start[i]:stop[i]]`, last first, then zeros."""
    index = stop[:, None] - np.arange(1, width + 1)
    return values.take(index, mode="clip") * (index >= start[:, None]) if len(values) else np.zeros_like(index)
