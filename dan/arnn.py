"""ARNN, the sequential information extractor: an LSTM, attention at every step, and an integration (Eq. 2)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.dan.ann import ANN
from newsjax.dan.cnn import CNN, Filters

INTEGRATIONS = ("cnn", "sum", "vec", "mul")
UNROLL = 9  # LSTM steps compiled as one: XLA overlaps them with other work, but compiles each


class LSTMStep(nn.Module):
    """h_j = LSTM(h_(j-1), I_j), given the input's share of the four gates."""

    dtype: Any

    @nn.compact
    def __call__(self, carry: tuple[jax.Array, jax.Array], gates: jax.Array) -> tuple[Any, jax.Array]:
        cell, hidden = carry
        gates += nn.Dense(gates.shape[-1], use_bias=False, dtype=self.dtype, name="recurrent")(hidden)
        write, forget, value, read = jnp.split(gates, 4, -1)
        cell = nn.sigmoid(forget + 1) * cell + nn.sigmoid(write) * jnp.tanh(value)  # + 1: remember at first
        hidden = nn.sigmoid(read) * jnp.tanh(cell)
        return (cell, hidden), hidden


class ARNN(nn.Module):
    """h~ = f([s_2 ... s_n]), where s_j attends over the LSTM's h_1 ... h_j with h_j as the query."""

    features: int
    attention: str = "additive"
    integration: str = "cnn"
    filters: Filters = Filters(4, (2, 8), (1, 2), (3, 3), (1, 2))
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, items_BHD: jax.Array, mask_BH: jax.Array) -> jax.Array:
        """[B, features] from items that are oldest first, padding last. Zero under two items."""
        requests, length = mask_BH.shape
        zeros = jnp.zeros((requests, self.features), self.dtype)
        if length < 2:
            return zeros
        gates = nn.Dense(4 * self.features, dtype=self.dtype, name="gates")(items_BHD.swapaxes(0, 1))
        lstm = nn.scan(LSTMStep, variable_broadcast="params", split_rngs={"params": False}, out_axes=1, unroll=UNROLL)
        _, states = lstm(self.dtype, name="lstm")((zeros, zeros), gates)
        visible = jnp.tri(length, dtype=bool)[1:] & mask_BH[:, 1:, None]
        steps, _ = ANN(self.features, self.attention, self.dtype, name="ann")(states, states[:, 1:], visible)
        return self._integrate(steps, mask_BH[:, 1:])

    def _integrate(self, steps_BHD: jax.Array, mask_BH: jax.Array) -> jax.Array:
        """Eq. 2, over steps that are zero where masked."""
        if self.integration == "sum":
            return steps_BHD.sum(1)
        if self.integration == "mul":
            return jnp.where(mask_BH[..., None], steps_BHD, 1).prod(1) * mask_BH[:, :1]
        if self.integration == "vec":
            flat = steps_BHD.reshape(len(steps_BHD), -1)
        else:
            flat = CNN(self.filters, self.dtype, name="cnn")(steps_BHD.swapaxes(0, 1), mask_BH.T)
        return nn.Dense(self.features, use_bias=False, dtype=self.dtype, name="projection")(flat)
