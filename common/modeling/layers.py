"""Masked reductions that models share."""

import jax
import jax.numpy as jnp


def masked_softmax(logits: jax.Array, *, mask: jax.Array, axis: int = -1) -> jax.Array:
    """Weights that are exactly zero where `mask` is false, and all zero where it is false throughout."""
    return jax.nn.softmax(jnp.where(mask, logits, jnp.finfo(logits.dtype).min), axis) * mask


def mean_of_rows(rows: jax.Array, ids: jax.Array) -> jax.Array:
    """The mean of `rows[ids]` over the last axis of `ids`, without padding (0); zero where all is padding."""
    present = ids != 0
    weights = present / jnp.maximum(present.sum(-1, keepdims=True), 1)
    return (rows[ids] * weights[..., None].astype(rows.dtype)).sum(-2)
