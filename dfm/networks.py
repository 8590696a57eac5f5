"""The feed-forward networks of the DFM paper: the plain one (Eq. 3) and the inception module (Eq. 4)."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "identity": lambda x: x,
}


def dot(user_BD: jax.Array, articles_BCD: jax.Array) -> jax.Array:
    """Eq. 7, as [B, C] float32."""
    return jnp.einsum("bd,bcd->bc", user_BD.astype(jnp.float32), articles_BCD.astype(jnp.float32))


class MLP(nn.Module):
    """Eq. 3, once for each of `widths`: l_{h+1} = activation(W_h l_h + b_h)."""

    widths: Sequence[int]
    activation: str
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths:
            x = ACTIVATIONS[self.activation](nn.Dense(width, dtype=self.dtype)(x))
        return x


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


class PairNetwork(nn.Module):
    """A plain network from the joined fields of a request, an article and their pair to one logit.

    The first layer is a sum over those three, so an article's term is computed once however often it is a candidate.
    """

    hidden: Sequence[int]
    activation: str
    dtype: Any
    dropout: float = 0.0

    def setup(self) -> None:
        first, *rest = *self.hidden, 1
        # Three terms add up to the variance of one layer.
        start = nn.initializers.variance_scaling(1 / 3, "fan_in", "truncated_normal")
        self.request = nn.Dense(first, kernel_init=start, dtype=self.dtype)
        self.article = nn.Dense(first, use_bias=False, kernel_init=start, dtype=self.dtype)
        self.pair = nn.Dense(first, use_bias=False, kernel_init=start, dtype=self.dtype)
        self.layers = [nn.Dense(width, dtype=self.dtype) for width in rest]
        self.drop = nn.Dropout(self.dropout)

    def article_term(self, fields: Sequence[jax.Array]) -> jax.Array:
        return self.article(jnp.concatenate(fields, -1))

    def __call__(
        self, request: Sequence[jax.Array], term_BCD: jax.Array, pair: Sequence[jax.Array], *, train: bool
    ) -> jax.Array:
        """[B, C] float32, from fields [B, D], the candidates' `article_term`, and fields [B, C, D]."""
        x = term_BCD + self.request(jnp.concatenate(request, -1))[:, None]
        if pair:
            x += self.pair(jnp.concatenate(pair, -1))
        x = x.reshape(-1, x.shape[-1])  # XLA's CPU loops are faster over two axes
        for layer in self.layers:
            x = layer(self.drop(ACTIVATIONS[self.activation](x), deterministic=not train))
        return x.reshape(term_BCD.shape[:2]).astype(jnp.float32)
