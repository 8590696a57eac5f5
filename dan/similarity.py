"""The user's embedding, and its similarity to the candidate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.layers import TINY


class Similarity(nn.Module):
    """I~_t = M_g [h~; s_t] + b_g, and the logit scale * cosine(I~_t, I_t) + bias.

    As s_t = sum of alpha_jt I_j, M_g is applied to h~ and to each I_j: once for all of a request's candidates.
    """

    dropout: float
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        sequence_BD: jax.Array | None,
        weights_BCH: jax.Array,
        clicked_BHD: jax.Array,
        unit_BCD: jax.Array,
        whole_BHD: jax.Array | None = None,
        *,
        train: bool,
    ) -> jax.Array:
        """Logits [B, C] from h~ (None without ARNN), alpha, the I_j and `unit_length` of the candidates' I_t.

        Dropout keeps a dot product's mean but lengthens vectors, so it would shrink training's cosines and leave every
        later score too high. Given the I_j before dropout, `whole_BHD`, the length is that of the undropped I~_t.
        """
        requests, _, features = clicked_BHD.shape
        m_g = partial(nn.Dense, features, use_bias=False, dtype=self.dtype)
        # One mask for all the I_j of a request is dropout on s_t.
        drop = nn.Dropout(self.dropout, broadcast_dims=(1,), deterministic=not train)
        # The bias gives a reader without history a ranking.
        base = jnp.tile(self.param("user_bias", nn.initializers.normal(0.01), (features,)), (requests, 1, 1))
        # M_g starts as [0, identity], so that DAN starts as "like what was read". From a random start it barely learns.
        sequence = m_g(name="from_sequence", kernel_init=nn.initializers.zeros)
        interest = m_g(name="from_interest", kernel_init=lambda *_: jnp.eye(features))

        def parts_of(items_BHD: jax.Array, dropped: Callable[[jax.Array], jax.Array]) -> jax.Array:
            first = base if sequence_BD is None else base + sequence(dropped(sequence_BD[:, None]))
            return jnp.concatenate([first, interest(dropped(items_BHD))], 1)

        parts = parts_of(clicked_BHD, drop)
        measured = parts if whole_BHD is None else parts_of(whole_BHD, lambda x: x)
        shares = jnp.pad(weights_BCH, ((0, 0), (0, 0), (1, 0)), constant_values=1)
        scale = self.param("scale", nn.initializers.constant(5.0), ())
        # The first cosines are all high. Unless the bias offsets that, the ARNN saturates to do it, and stays stuck.
        bias = self.param("bias", nn.initializers.constant(-3.5), ())
        return scale * _cosine(shares, parts, unit_BCD, measured) + bias


def _cosine(shares_BCH: jax.Array, parts_BHD: jax.Array, unit_BCD: jax.Array, measured_BHD: jax.Array) -> jax.Array:
    """(shares @ parts) . unit / |shares @ measured|, from inner products: no vector is built for each candidate."""
    einsum = partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)
    gram_BHH = einsum("bgd,bhd->bgh", measured_BHD, measured_BHD)
    product = (shares_BCH * einsum("bcd,bhd->bch", unit_BCD, parts_BHD)).sum(-1)
    square = (shares_BCH * einsum("bcg,bgh->bch", shares_BCH, gram_BHH)).sum(-1)
    return product * jax.lax.rsqrt(jnp.maximum(square, TINY))
