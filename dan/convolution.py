"""Convolution and max-pooling of matrices, as matrix products and slices. docs/dan.md explains the route.

Axis letters: R rows, N matrices, D columns, F filters, T a filter's rows, O a feature map's columns times F.
Rows come first, so that every product reads its operands as they lie.
"""

import jax
import jax.numpy as jnp
import numpy as np

Pair = tuple[int, int]

# A GPU's default, TF32, keeps 10 bits: too few for sums that must cancel.
EXACT = jax.lax.Precision.HIGHEST


def convolve(x_RND: jax.Array, kernel: jax.Array, stride: Pair) -> jax.Array:
    """`lax.conv` of each matrix with `kernel` [c1, c2, F], without padding: [rows, N, columns, F]."""
    weights_TDO = _banded(kernel, x_RND.shape[2], stride[1])
    maps = _slide(x_RND, weights_TDO, stride[0])
    return maps.reshape(*maps.shape[:2], -1, kernel.shape[2])


def max_pool(maps: jax.Array, window: Pair, stride: Pair) -> jax.Array:
    """Pools [rows, N, columns, F] over rows and columns. The window is clipped to the map."""
    shape = (min(window[0], maps.shape[0]), 1, min(window[1], maps.shape[2]), 1)
    return jax.lax.reduce_window(maps, -np.inf, jax.lax.max, shape, (stride[0], 1, stride[1], 1), "VALID")


def _banded(kernel: jax.Array, width: int, stride: int) -> jax.Array:
    """Each filter row as the matrix that slides it along an input row: [T, width, O]."""
    taps = np.arange(kernel.shape[1])
    starts = np.arange(0, width - len(taps) + 1, stride)
    band = np.arange(width)[:, None, None] == starts[:, None] + taps
    return jnp.einsum("djc,tcf->tdjf", band.astype(kernel.dtype), kernel, precision=EXACT).reshape(
        len(kernel), width, -1
    )


def _slide(x_RND: jax.Array, weights_TDO: jax.Array, stride: int) -> jax.Array:
    """out[i] = sum over t of x[stride * i + t] @ weights[t]."""
    rows, taps = len(x_RND), len(weights_TDO)
    starts = np.arange(0, rows - taps + 1, stride)
    if len(starts) * taps <= 2 * rows:
        windows = jnp.concatenate([x_RND[t : t + starts[-1] + 1 : stride] for t in range(taps)], -1)
        return windows @ weights_TDO.reshape(windows.shape[-1], -1)
    of_input, of_filter, inverse = (matrix.astype(x_RND.dtype) for matrix in _real_dft(rows))
    spectrum = jnp.tensordot(of_input, x_RND, 1, precision=EXACT)
    response = jnp.tensordot(of_filter[:, :taps], weights_TDO, 1, precision=EXACT)
    return jnp.tensordot(inverse[starts], jnp.matmul(spectrum, response, precision=EXACT), 1, precision=EXACT)


def _real_dft(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Real A, B, C such that C @ ((A @ x) * (B @ w)) is the circular correlation of x and w, of length n."""
    angles = 2 * np.pi * np.outer(np.arange(1, (n + 1) // 2), np.arange(n)) / n
    cos, sin = np.cos(angles), np.sin(angles)
    real = np.stack([np.ones(n), (-1.0) ** np.arange(n)])[: 2 - n % 2]
    of_input = np.concatenate([real, cos + sin, cos, sin])
    of_filter = np.concatenate([real, cos, cos + sin, sin - cos])
    inverse = np.concatenate([real, 2 * (cos + sin), -2 * sin, 2 * cos]).T / n
    return of_input, of_filter, inverse
