"""ANN, the user interest extractor: attention over items that depends on a query (Eq. 1)."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.layers import masked_softmax

FORMS = ("additive", "printed", "uniform")


class ANN(nn.Module):
    """alpha_jt = softmax over j of a logit, and s_t = sum of alpha_jt I_j. By `form`, the logit is

        additive    v . tanh(W_w I_j + W_t I_t + b)
        printed     v . (tanh(W_w I_j + b_w) + tanh(W_t I_t + b_t)), in which I_t cancels
        uniform     0

    `key` and `query` need one item each, so a caller may compute them ahead and then call `weights`.
    """

    features: int
    form: str = "additive"
    dtype: Any = jnp.float32

    def setup(self) -> None:
        if self.form != "uniform":
            self.w_key = nn.Dense(self.features, dtype=self.dtype)
            self.w_query = nn.Dense(self.features, use_bias=self.form == "printed", dtype=self.dtype)
            self.v = self.param("v", nn.initializers.normal(self.features**-0.5), (self.features,))

    def __call__(
        self, items_BHD: jax.Array, queries_BCD: jax.Array, mask_BCH: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """s [B, C, D] and alpha [B, C, H]; both are zero where all is masked. The mask may be [B, 1, H]."""
        weights_BCH = self.weights(self.key(items_BHD), self.query(queries_BCD), mask_BCH)
        return weights_BCH.astype(self.dtype) @ items_BHD, weights_BCH

    def key(self, items: jax.Array) -> jax.Array:
        return items[..., :0] if self.form == "uniform" else self.w_key(items)

    def query(self, items: jax.Array) -> jax.Array:
        return items[..., :0] if self.form == "uniform" else self.w_query(items)

    def weights(self, keys_BHD: jax.Array, queries_BCD: jax.Array, mask_BCH: jax.Array) -> jax.Array:
        """alpha [B, C, H], in float32."""
        keys, queries = keys_BHD[:, None], queries_BCD[:, :, None]
        if self.form == "additive":
            logits = _tanh_dot(keys, queries, self.v.astype(self.dtype))
        elif self.form == "printed":
            logits = jnp.tanh(keys) @ self.v + jnp.tanh(queries) @ self.v
        else:
            logits = jnp.zeros((*queries_BCD.shape[:2], keys_BHD.shape[1]))
        return masked_softmax(logits.astype(jnp.float32), mask=mask_BCH)


@jax.custom_jvp
def _tanh_dot(keys: jax.Array, queries: jax.Array, v: jax.Array) -> jax.Array:
    """tanh(keys + queries) @ v. Slices of the last axis are added up first, so [B, C, H, D] is never stored."""
    parts = math.gcd(len(v), 8)
    slices = zip(*(jnp.split(x, parts, -1) for x in (keys, queries, v)), strict=True)
    return sum(jnp.tanh(k + q) * w for k, q, w in slices) @ jnp.ones(len(v) // parts, v.dtype)


@_tanh_dot.defjvp
def _tanh_dot_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    """A gradient needs every tanh stored, and then the plain form is the faster."""
    return jax.jvp(lambda keys, queries, v: jnp.tanh(keys + queries) @ v, primals, tangents)
