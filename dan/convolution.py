"""A wide 2-D convolution as a few matrix products. docs/dan.md explains the route.

Axis letters: R rows, N matrices, D columns, F filters, T a filter's rows, O a feature map's columns times F,
K frequencies. Rows come first, so that no product needs a transposed copy.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Pair = tuple[int, int]

# A GPU's default, TF32, keeps 10 bits: too few for sums that must cancel.
_einsum = partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)


class Interleaved(NamedTuple):
    """The matrices whose rows are rows[0], table[ids[0]], rows[1], table[ids[1]], and so on."""

    rows: jax.Array  # [R, N, D]
    table: jax.Array  # [any, D]
    ids: jax.Array  # [R, N]

    @property
    def shape(self) -> tuple[int, ...]:
        return 2 * len(self.rows), *self.rows.shape[1:]

    def dense(self) -> jax.Array:
        return jnp.stack([self.rows, self.table[self.ids]], 1).reshape(self.shape)


def convolve(z: jax.Array | Interleaved, kernel: jax.Array, stride: Pair) -> jax.Array:
    """`lax.conv` of each matrix of z [R, N, D] with `kernel` [c1, c2, F], unpadded: [rows, N, columns, F]."""
    _, count, width = z.shape
    weights_TDO = _banded(kernel, width, stride[1])
    if isinstance(z, Interleaved) and stride[0] % 2 == 0 and len(z.table) <= width:
        # Odd filter rows only ever meet the small table: fold it into them, and give each pair of rows a one-hot.
        weights_TDO = jnp.pad(weights_TDO, ((0, len(kernel) % 2), (0, 0), (0, 0)))
        folded = _einsum("gd,tdo->tgo", z.table.astype(kernel.dtype), weights_TDO[1::2])
        one_hot = jax.nn.one_hot(z.ids, len(z.table), dtype=kernel.dtype)
        maps = _slide(z.rows, one_hot, jnp.concatenate([weights_TDO[::2], folded], 1), stride[0] // 2)
    else:
        x_RND = z.dense() if isinstance(z, Interleaved) else z
        maps = _slide(x_RND, x_RND[..., :0], weights_TDO, stride[0])
    return maps.reshape(len(maps), count, -1, kernel.shape[2])


def _banded(kernel: jax.Array, width: int, stride: int) -> jax.Array:
    """Each filter row as the matrix that slides it along an input row: [T, width, O]."""
    taps = np.arange(kernel.shape[1])
    starts = np.arange(0, width - len(taps) + 1, stride)
    band = (np.arange(width)[:, None, None] == starts[:, None] + taps).astype(kernel.dtype)
    return _einsum("djc,tcf->tdjf", band, kernel).reshape(len(kernel), width, -1)


def _slide(x_RND: jax.Array, constant: jax.Array, weights_TDO: jax.Array, stride: int) -> jax.Array:
    """out[i] = sum over t of [x, constant][stride * i + t] @ weights[t]."""
    rows, taps = len(x_RND), len(weights_TDO)
    outputs = (rows - taps) // stride + 1
    x_RND, constant = x_RND.astype(weights_TDO.dtype), constant.astype(weights_TDO.dtype)
    if outputs * taps > 2 * rows:
        return _slide_by_dft(x_RND, constant, weights_TDO, stride)
    x_RND = jnp.concatenate([x_RND, constant], -1)
    windows = jnp.concatenate([x_RND[t::stride][:outputs] for t in range(taps)], -1)
    return windows @ weights_TDO.reshape(windows.shape[-1], -1)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _slide_by_dft(x_RND: jax.Array, constant: jax.Array, weights_TDO: jax.Array, stride: int) -> jax.Array:
    return _forward(x_RND, constant, weights_TDO, stride)[0]


def _forward(x_RND: jax.Array, constant: jax.Array, weights_TDO: jax.Array, stride: int) -> tuple[jax.Array, tuple]:
    of_input, of_filter, inverse = _real_dft(len(x_RND), len(weights_TDO), stride)
    spectrum_KND = _mix(of_input, jnp.concatenate([x_RND, constant], -1))
    response_KDO = _mix(of_filter, weights_TDO)
    maps = _mix(inverse, _einsum("knd,kdo->kno", spectrum_KND, response_KDO))
    return maps, (x_RND, weights_TDO, spectrum_KND, response_KDO)


def _backward(stride: int, saved: tuple, d_maps: jax.Array) -> tuple[jax.Array, None, jax.Array]:
    """Autodiff's own gradient makes transposed copies of the largest arrays."""
    x_RND, weights_TDO, spectrum_KND, response_KDO = saved
    of_input, of_filter, inverse = _real_dft(len(x_RND), len(weights_TDO), stride)
    d_product_KNO = _mix(inverse.T, d_maps)
    d_spectrum_KND = _einsum("kno,kdo->knd", d_product_KNO, response_KDO[:, : x_RND.shape[2]])
    d_response_KDO = _einsum("knd,kno->kdo", spectrum_KND, d_product_KNO)
    return _mix(of_input.T, d_spectrum_KND), None, _mix(of_filter.T, d_response_KDO)


_slide_by_dft.defvjp(_forward, _backward)


def _mix(matrix: np.ndarray, x: jax.Array) -> jax.Array:
    """`matrix` applied along the first axis."""
    return _einsum("kr,rnd->knd", matrix.astype(x.dtype), x)


def _real_dft(rows: int, taps: int, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Real A, B and C such that C @ ((A @ x) * (B @ w)) slides w along x.

    A complex frequency takes three real products (Gauss's trick), and the first and the middle one take one.
    """
    angles = 2 * np.pi * np.outer(np.arange(1, (rows + 1) // 2), np.arange(rows)) / rows
    cos, sin = np.cos(angles), np.sin(angles)
    real = np.stack([np.ones(rows), (-1.0) ** np.arange(rows)])[: 2 - rows % 2]
    of_input = np.concatenate([real, cos + sin, cos, sin])
    of_filter = np.concatenate([real, cos, cos + sin, sin - cos])
    inverse = np.concatenate([real, 2 * (cos + sin), -2 * sin, 2 * cos]).T / rows
    return of_input, of_filter[:, :taps], inverse[: rows - taps + 1 : stride]
