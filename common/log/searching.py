"""Binary search in many sorted ranges of one array."""

import numpy as np

from newsjax.common.log.compiled import compiled, place_of


@compiled
def first_from(values: np.ndarray, start: np.ndarray, stop: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each sorted range `values[start:stop]`, the flat index of its first value >= `wanted`, or else `stop`."""
    found = np.empty(len(start), np.int64)
    for one in range(len(start)):
        found[one] = place_of(values, start[one], stop[one], wanted[one])
    return found


def bisect(values: np.ndarray, start: np.ndarray, stop: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`first_from` for any shapes that broadcast."""
    asked = np.broadcast_arrays(start, stop, wanted)
    return first_from(values, *(one.astype(np.int64).ravel() for one in asked)).reshape(asked[0].shape)
