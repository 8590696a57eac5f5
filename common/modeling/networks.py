"""Plain feed-forward networks, and the dot product of two towers."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.checks import one_of

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "identity": lambda x: x,
}
Activation = Annotated[str, one_of(*ACTIVATIONS)]


def dot(user_BD: jax.Array, articles_BCD: jax.Array) -> jax.Array:
    """[B, C] float32."""
    return jnp.einsum("bd,bcd->bc", user_BD.astype(jnp.float32), articles_BCD.astype(jnp.float32))


class MLP(nn.Module):
    """Once for each of `widths`: l_{h+1} = activation(W_h l_h + b_h)."""

    widths: Sequence[int]
    activation: str
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths:
            x = ACTIVATIONS[self.activation](nn.Dense(width, dtype=self.dtype)(x))
        return x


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
