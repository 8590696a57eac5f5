"""The inception module of the DFM paper (Eq. 4)."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.networks import MLP


class Inception(nn.Module):
    """Eq. 4: p_o = W_o l_c, where l_c joins one network for each of `depths`. Depth 0 is the sum of the fields."""

    dim: int
    depths: Sequence[int]
    activation: str
    dtype: Any

    @nn.compact
    def __call__(self, fields: Sequence[jax.Array]) -> jax.Array:
        """From field embeddings, each [..., dim], to [..., dim]."""
        joined = jnp.concatenate(fields, -1)
        branches = [
            MLP((self.dim,) * depth, self.activation, self.dtype)(joined) if depth else sum(fields[1:], fields[0])
            for depth in self.depths
        ]
        projection = nn.Dense(
            self.dim, use_bias=False, kernel_init=self._first_projection, dtype=self.dtype, name="projection"
        )
        return projection(jnp.concatenate(branches, -1))

    @nn.nowrap
    def _first_projection(self, key: jax.Array, shape: tuple[int, int], dtype: Any) -> jax.Array:
        """Mostly the depth-0 branch as it is, so that every tower starts in one space and like fields match."""
        random = nn.initializers.lecun_normal()(key, shape, dtype)
        if 0 not in self.depths:
            return random
        return 0.15 * random + jnp.concatenate([jnp.eye(self.dim) * (depth == 0) for depth in self.depths])
