"""Max-pooling by slices, with a gradient that is one pass over the map. XLA's own gradient is slow on a CPU."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np

from newsjax.dan.convolution import Pair


def max_pool(maps: jax.Array, window: Pair, stride: Pair) -> jax.Array:
    """Pools [rows, N, columns, F] over rows and columns. The window is clipped to the map."""
    size = (maps.shape[0], maps.shape[2])
    return _pool(maps, size, (min(window[0], size[0]), min(window[1], size[1])), stride)


def _cells(maps: jax.Array, size: Pair, window: Pair, stride: Pair) -> list[jax.Array]:
    """For each cell of the window, row by row, its value in every window."""
    rows, columns = size[0] - window[0] + 1, size[1] - window[1] + 1
    return [maps[i : i + rows : stride[0], :, j : j + columns : stride[1]] for i, j in np.ndindex(window)]


@partial(jax.custom_vjp, nondiff_argnums=(1, 2, 3))
def _pool(maps: jax.Array, size: Pair, window: Pair, stride: Pair) -> jax.Array:
    return reduce(jnp.maximum, _cells(maps, size, window, stride))


def _forward(maps: jax.Array, size: Pair, window: Pair, stride: Pair) -> tuple[jax.Array, jax.Array]:
    cells = _cells(maps, size, window, stride)
    # argmax rather than comparisons, which XLA would redo inside the gradient's loop at ten times the cost.
    return reduce(jnp.maximum, cells), jnp.stack(cells).argmax(0)


def _backward(size: Pair, window: Pair, stride: Pair, winner: jax.Array, d_best: jax.Array) -> tuple[jax.Array]:
    """Cuts the map into tiles of one stride. A window starts on a tile and may reach into the next few."""
    tiles, reach = -(-np.array(size) // stride), -(-np.array(window) // stride)
    row, column = np.arange(stride[0]).reshape(-1, 1, 1, 1, 1), np.arange(stride[1]).reshape(-1, 1)

    def shifted(x: jax.Array, down: int, right: int) -> jax.Array:
        rest = tiles - (x.shape[0] + down, x.shape[2] + right)
        return jnp.pad(x, ((down, rest[0]), (0, 0), (right, rest[1]), (0, 0)))[:, None, :, :, None]

    parts = []
    for down, right in np.ndindex(*reach):
        i, j = row + down * stride[0], column + right * stride[1]
        number = np.where(j < window[1], i * window[1] + j, -1)
        parts.append(jnp.where(shifted(winner, down, right) == number, shifted(d_best, down, right), 0))
    d_maps = reduce(jnp.add, parts).reshape(tiles[0] * stride[0], winner.shape[1], tiles[1] * stride[1], -1)
    return (d_maps[: size[0], :, : size[1]],)


_pool.defvjp(_forward, _backward)
