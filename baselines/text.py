"""Layers over sequences of words or clicks, and the base of the models that read text through them."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.towers import TwoTowers
from newsjax.common.checks import Amount, Share, Size
from newsjax.common.features.schema import EmbeddingTable, Needs
from newsjax.common.modeling.layers import masked_softmax, take
from newsjax.common.modeling.model import Batch, Embeddings, Fields, Model

CATEGORIES = ("article.category", "article.subcategory")


class Convolution(nn.Module):
    """ReLU filters over `window` positions centred on each, with zeros past the ends."""

    filters: int
    window: int
    dtype: Any

    @nn.compact
    def __call__(self, x_ALD: jax.Array) -> jax.Array:
        # One matrix product: the gradient of lax.conv is many times slower on a CPU.
        padded = jnp.pad(x_ALD, ((0, 0), ((self.window - 1) // 2, self.window // 2), (0, 0)))
        windows = jnp.concatenate([padded[:, start : start + x_ALD.shape[1]] for start in range(self.window)], -1)
        maps = nn.Dense(self.filters, dtype=self.dtype)(windows.reshape(-1, windows.shape[-1]))
        return nn.relu(maps).reshape(*x_ALD.shape[:2], self.filters)


class AdditiveAttention(nn.Module):
    """The mean of a sequence under the weights softmax(q . tanh(V x + v)), and those weights."""

    query_dim: int
    dtype: Any

    @nn.compact
    def __call__(self, x_ALD: jax.Array, *, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
        keys = jnp.tanh(nn.Dense(self.query_dim, dtype=self.dtype, name="key")(x_ALD.reshape(-1, x_ALD.shape[-1])))
        scores_AL = nn.Dense(1, use_bias=False, dtype=self.dtype, name="query")(keys).reshape(mask.shape)
        weights_AL = masked_softmax(scores_AL.astype(jnp.float32), mask=mask)
        return jnp.einsum("al,ald->ad", weights_AL.astype(self.dtype), x_ALD), weights_AL


class TextCNN(nn.Module):
    """The text encoder of NAML and LSTUR: dropout, convolution, dropout, additive attention."""

    filters: int
    window: int
    query_dim: int
    dropout: float
    dtype: Any

    @nn.compact
    def __call__(self, words_ALD: jax.Array, *, mask: jax.Array, train: bool) -> jax.Array:
        drop = nn.Dropout(self.dropout, deterministic=not train)
        maps_ALD = drop(Convolution(self.filters, self.window, self.dtype, name="convolution")(drop(words_ALD)))
        return AdditiveAttention(self.query_dim, self.dtype, name="attention")(maps_ALD, mask=mask)[0]


class TokenModel(Model):
    """Reads tokens in their order, and the target channel alone. `dim` is the size of a word's embedding."""

    dim: Size
    scale: Amount
    embedding_l2: Amount
    unknown_rate: Share

    @nn.nowrap
    def needs_of(self, widths: dict[str, int]) -> Needs:
        """For those of these fields that the log has, with embeddings of these widths."""
        names = tuple(name for name in widths if name in self.schema)
        tables = {
            self.schema[name].vocabulary: EmbeddingTable(widths[name], self.scale, self.embedding_l2, self.unknown_rate)
            for name in names
        }
        return Needs(names, self.schema.channels[:1], tables)

    @nn.nowrap
    def look_up(self, tables: Embeddings, values: Fields, name: str) -> tuple[jax.Array, jax.Array]:
        """A field's embeddings [A, L, D] and its mask [A, L]."""
        mask_AL = values[name] != 0
        # Multiplying by the mask keeps gradients off the padding row.
        return (take(tables[self.schema[name].vocabulary], values[name]) * mask_AL[..., None]).astype(
            self.dtype
        ), mask_AL

    @nn.nowrap
    def clicked(self, vectors_AD: jax.Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
        """The history's vectors [B, H, D] and its mask [B, H]."""
        history_BH = batch.history[self.schema.channels[0]]
        return take(vectors_AD, history_BH), history_BH != 0


class TextTowers(TokenModel, TwoTowers):
    """What NRMS, NAML and LSTUR share. `query_dim` is the size of additive attention's query."""

    query_dim: Size
    dropout: Share
