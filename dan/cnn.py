"""The paper's CNN: one convolutional layer and one max-pooling layer."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.dan.convolution import Interleaved, Pair, convolve
from newsjax.dan.pooling import max_pool


class Filters(NamedTuple):
    """A CNN's sizes. Pairs are (rows, columns); `size` and `pool` are clipped to what they slide over."""

    number: int
    size: Pair
    stride: Pair
    pool: Pair
    pool_stride: Pair


class CNN(nn.Module):
    """r(Z): m = ReLU(Z * c + b) and p = maxpooling(m) for each filter, flattened."""

    filters: Filters
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, z_RND: jax.Array | Interleaved, mask_RN: jax.Array | None = None) -> jax.Array:
        """[N, features] from N matrices, rows first. A window that starts on a masked row gives zero."""
        number, size, stride, pool, pool_stride = self.filters
        shape = (min(size[0], z_RND.shape[0]), min(size[1], z_RND.shape[2]), number)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(self.dtype)
        # Not zero: a window of padding would sit on ReLU's kink, where rounding decides the gradient.
        bias = self.param("bias", nn.initializers.constant(0.01), (number,)).astype(self.dtype)
        if pool[1] == 1:  # do not compute the columns that pooling skips
            stride, pool_stride = (stride[0], stride[1] * pool_stride[1]), (pool_stride[0], 1)
        maps = convolve(z_RND, kernel, stride)
        if mask_RN is not None:
            maps = jnp.where(mask_RN[:: stride[0]][: len(maps), :, None, None], maps, -jnp.inf)
        pooled = nn.relu(max_pool(maps, pool, pool_stride) + bias)  # the same as pooling last, on fewer numbers
        return pooled.swapaxes(0, 1).reshape(z_RND.shape[1], -1)
