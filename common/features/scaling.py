"""A fitted curve for each signal that spreads its values evenly, which a network needs and trees do not.

A curve is the mean of two: the value's quantile, which tells apart what is crowded, and its z-score, which keeps a long
tail's sizes. Each has a deviation of about one. The median becomes 0, and beyond training's range the curve is flat.
"""

import numpy as np

from newsjax.common.log.compiled import compiled

_LEVELS = np.array([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.998, 1])
_STEEPEST = 100.0  # or a crowd of equal values would magnify their rounding
_LEAST_DEVIATION = 0.1
_TILE = 64  # candidates


def fit_scaling(signals_NS: np.ndarray) -> np.ndarray:
    """[2, knots, signals]: where each curve bends, and its height there."""
    knots = np.quantile(signals_NS, _LEVELS, axis=0).astype(np.float32)
    widths = np.diff(knots, axis=0)
    by_quantile = np.minimum(12**0.5 * np.diff(_LEVELS)[:, None], _STEEPEST * widths)
    by_deviation = widths / (signals_NS.std(0, np.float64) + _LEAST_DEVIATION)
    heights = np.vstack([np.zeros(knots.shape[1]), np.cumsum(by_quantile + by_deviation, 0) / 2])
    return np.stack([knots, heights - heights[_LEVELS == 0.5]], dtype=np.float32)


def scale(out_NS: np.ndarray, scaling: np.ndarray) -> None:
    """In place."""
    _add_ramps(out_NS, *scaling)


@compiled
def _add_ramps(out: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> None:
    """Each stretch adds its part, with no search, so the loops along a tile of one signal vectorise."""
    values, total = np.zeros(_TILE, np.float32), np.zeros(_TILE, np.float32)
    for first in range(0, len(out), _TILE):
        tile = out[first : first + _TILE]
        for column in range(out.shape[1]):
            for row in range(len(tile)):
                values[row], total[row] = tile[row, column], heights[0, column]
            for knot in range(len(knots) - 1):
                left, width = knots[knot, column], knots[knot + 1, column] - knots[knot, column]
                if width > 0:
                    slope = (heights[knot + 1, column] - heights[knot, column]) / width
                    for row in range(_TILE):
                        part = values[row] - left
                        part = part if part > 0 else np.float32(0)
                        total[row] += slope * (part if part < width else width)
            for row in range(len(tile)):
                tile[row, column] = total[row]
