"""Lazy Adam: an update that reads and writes only the embedding rows that a step touched.

A row lies beside its two moments, in a table [rows, 3 * width]. Rows are scattered over memory, and finding one costs
more than reading it.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from newsjax.common.log.log import PADDING


def gather(table: jax.Array, ids: jax.Array) -> jax.Array:
    return table.at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def embeddings(table: Any) -> Any:
    """Without the moments."""
    return table[..., : table.shape[-1] // 3]


def sum_repeats(ids: jax.Array, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    """From every device's ids [devices, N], each id once, with its summed gradient; PADDING fills the rest.

    Devices are added in turn. One scatter would add them in any order on a GPU, and the tables' copies would drift.
    """
    distinct, place = jnp.unique(ids, return_inverse=True, size=ids.size, fill_value=PADDING)
    place, zeros = place.reshape(ids.shape), jnp.zeros((ids.size, gradient.shape[-1]), gradient.dtype)
    return distinct, jax.lax.fori_loop(0, len(ids), lambda one, total: total.at[place[one]].add(gradient[one]), zeros)


def lazy_adam(
    table: jax.Array, ids: jax.Array, gradient: jax.Array, *, step: jax.Array, learning_rate: jax.Array, l2: float
) -> jax.Array:
    """Adam on the rows `ids`, which are distinct but for PADDING, whose row stays zero.

    The moments of other rows do not decay, and bias correction goes by `step`, the number of earlier updates.
    """
    rows, *moments = jnp.split(gather(table, ids), 3, -1)
    gradient = jnp.where((ids != PADDING)[:, None], gradient + l2 * rows, 0)
    direction, state = optax.scale_by_adam().update(gradient, optax.ScaleByAdamState(step, *moments))
    updated = jnp.concatenate([rows - learning_rate * direction, state.mu, state.nu], -1)
    return table.at[ids].set(updated, mode="promise_in_bounds", wrap_negative_indices=False)
