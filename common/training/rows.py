"""Lazy Adam: an update that reads and writes only the embedding rows that a step touched."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from common.log.log import PADDING


class Moments(NamedTuple):
    first: jax.Array
    second: jax.Array


def gather(table: jax.Array, ids: jax.Array) -> jax.Array:
    return table.at[ids].get(mode="promise_in_bounds")


def sum_repeats(ids: jax.Array, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each id once, with its summed gradient; PADDING fills the rest."""
    distinct, place = jnp.unique(ids, return_inverse=True, size=len(ids), fill_value=PADDING)
    return distinct, jax.ops.segment_sum(gradient, place, len(ids))


def lazy_adam(
    table: jax.Array,
    moments: Moments,
    ids: jax.Array,
    gradient: jax.Array,
    *,
    step: jax.Array,
    learning_rate: jax.Array,
    l2: float,
) -> tuple[jax.Array, Moments]:
    """Adam on the rows `ids`, which are distinct but for PADDING, whose row stays zero.

    The moments of other rows do not decay, and bias correction goes by `step`, the number of earlier updates.
    """
    rows = gather(table, ids)
    gradient = jnp.where((ids != PADDING)[:, None], gradient + l2 * rows, 0)
    state = optax.ScaleByAdamState(step, gather(moments.first, ids), gather(moments.second, ids))
    direction, state = optax.scale_by_adam().update(gradient, state)

    def put(whole: jax.Array, new: jax.Array) -> jax.Array:
        return whole.at[ids].set(new, mode="promise_in_bounds")

    return put(table, rows - learning_rate * direction), Moments(
        put(moments.first, state.mu), put(moments.second, state.nu)
    )
