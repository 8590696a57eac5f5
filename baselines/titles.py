"""Encoders of a text's words, and the pretrained vector that can take a title's place.

Each begins with a linear map of every word. A step has far fewer distinct words than tokens, so the map is applied
to the table's rows, and a word's dropout mask is then the same throughout the step.
"""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.attention import AdditiveAttention, Affine, Pool, Projections, self_attention
from newsjax.common.modeling.layers import dropout, take
from newsjax.common.modeling.sequences import encode_sequences

_LENGTH = 4.0  # of a pretrained vector. Dot products then span enough for a softmax to use from the first step.


class Pretrained(nn.Module):
    """A linear map of a text's unit vector. It starts as a rotation, so that dot products start as cosines."""

    features: int
    dropout: float
    dtype: Any

    @nn.compact
    def __call__(self, vectors_AW: jax.Array, *, train: bool) -> jax.Array:
        rotation = nn.initializers.orthogonal(max(vectors_AW.shape[-1] / self.features, 1) ** 0.5)
        layer = nn.Dense(self.features, use_bias=False, kernel_init=rotation, dtype=self.dtype)
        return layer(nn.Dropout(self.dropout, deterministic=not train)(_LENGTH * vectors_AW))


class TextCNN(nn.Module):
    """The text encoder of NAML and LSTUR: dropout, ReLU filters centred on each word, dropout, additive attention."""

    filters: int
    window: int
    query_dim: int
    dropout: float
    dtype: Any

    @nn.compact
    def __call__(self, rows_VD: jax.Array, ids_AL: jax.Array, *, train: bool) -> jax.Array:
        rate, width, window = self.dropout * train, rows_VD.shape[-1], self.window
        kernel, bias = _Filters(self.filters, self.dtype, name="convolution")(window * width)
        by_offset = jnp.concatenate(jnp.split(kernel, window), -1)
        pool = AdditiveAttention(self.query_dim, self.dtype, name="attention").pool(self.filters)

        def encode(params: tuple[jax.Array, Pool], terms: jax.Array, mask_AL: jax.Array, key: jax.Array) -> jax.Array:
            bias, pool = params
            maps = sum(shifted(jnp.split(terms * mask_AL[..., None], window, -1)), bias)
            return pool(dropout(nn.relu(maps), rate, key), mask_AL)[0]

        return _encoded(self, lambda x: x.astype(self.dtype) @ by_offset, encode, (bias, pool), rows_VD, ids_AL, rate)


def shifted(parts: Sequence[jax.Array]) -> list[jax.Array]:
    """For a window centred on each place of [A, L, D]: its k-th place, taken from part k, with zeros past the ends."""
    window, length = len(parts), parts[0].shape[1]
    ends = (0, 0), ((window - 1) // 2, window // 2), (0, 0)
    return [jnp.pad(one, ends)[:, start : start + length] for start, one in enumerate(parts)]


class _Filters(nn.Module):
    filters: int
    dtype: Any

    @nn.compact
    def __call__(self, inputs: int) -> tuple[jax.Array, jax.Array]:
        return Affine(self.filters, self.dtype, name="Dense_0")(inputs)


def attended_words(
    words: Projections, pool: AdditiveAttention, heads: int, rows_VD: jax.Array, ids_AL: jax.Array, rate: float
) -> jax.Array:
    """The text encoder of NRMS: dropout, self-attention, dropout, additive attention."""

    def encode(pool: Pool, projected: jax.Array, mask_AL: jax.Array, key: jax.Array) -> jax.Array:
        return pool(dropout(self_attention(projected, mask_AL, heads), rate, key), mask_AL)[0]

    return _encoded(words, words, encode, pool.pool(words.features), rows_VD, ids_AL, rate)


def fewest_rows(rows_VD: jax.Array, ids_AL: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The same embeddings. From a whole table, as when scoring, each token gets a row of its own."""
    if len(rows_VD) <= ids_AL.size:
        return rows_VD, ids_AL
    return take(rows_VD, jnp.append(0, ids_AL)), jnp.arange(1, ids_AL.size + 1).reshape(ids_AL.shape) * (ids_AL != 0)


def _encoded(
    module: nn.Module,
    project: Callable[[jax.Array], jax.Array],
    encode: Callable[..., jax.Array],
    params: Any,
    rows_VD: jax.Array,
    ids_AL: jax.Array,
    rate: float,
) -> jax.Array:
    first, second = jax.random.split(module.make_rng("dropout") if rate else jax.random.key(0))
    rows_VD, ids_AL = fewest_rows(rows_VD, ids_AL)
    return encode_sequences(encode, params, project(dropout(rows_VD, rate, first)), ids_AL, second)
