"""Deep matrix factorization (Xue et al. 2017), on the clicks and reading time known at the request."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.towers import ScaledUnit, TwoTowers
from newsjax.common.checks import Amount, Share, Size, SomeSizes
from newsjax.common.features.schema import EmbeddingTable, Needs
from newsjax.common.modeling.layers import take, unit_length
from newsjax.common.modeling.model import Batch, Embeddings, Fields
from newsjax.common.modeling.networks import MLP

ID = "article.article_id"


def rating(seconds: jax.Array) -> jax.Array:
    """What one read adds to its cell of the user-article matrix: 1 + log(1 + minutes). Unknown time counts as none."""
    return 1 + jnp.log1p(jnp.where(seconds > 0, seconds, 0) / 60)


class Tower(nn.Module):
    """ReLU layers and a linear last one. After a ReLU no cosine is negative, and non-clicks drive every unit dead."""

    hidden: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(self.hidden[-1], use_bias=False, dtype=self.dtype)(MLP(self.hidden[:-1], "relu", self.dtype)(x))


class DMF(TwoTowers):
    """The cosine of a network over the user's row of the matrix and one over the article's column.

    A table's row holds the article's weights in the user's first layer, then the product of the article's own first
    layer, which is learned directly: a batch does not list an article's readers.
    """

    dim: Size
    hidden: SomeSizes
    scale: Amount
    embedding_l2: Amount
    unknown_rate: Share

    @nn.nowrap
    def needs(self) -> Needs:
        table = EmbeddingTable(2 * self.dim, self.scale, self.embedding_l2, self.unknown_rate)
        return Needs((ID,), self.schema.channels[:1], {self.schema[ID].vocabulary: table}, ("seconds",))

    def setup(self) -> None:
        self.user_tower, self.article_tower = Tower(self.hidden, self.dtype), Tower(self.hidden, self.dtype)
        self.scaled = ScaledUnit()

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, jax.Array]:
        rows_AD = take(tables[self.schema[ID].vocabulary], articles[ID][:, 0]).astype(self.dtype)
        return {"weights": rows_AD[:, : self.dim], "terms": unit_length(self.article_tower(rows_AD[:, self.dim :]))}

    def user_vector(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> tuple[jax.Array, None]:
        channel = self.schema.channels[0]
        history_BH = batch.history[channel]
        ratings_BH = (rating(batch.events[channel]["seconds"]) * (history_BH != 0)).astype(self.dtype)
        first_BD = jnp.einsum("bh,bhd->bd", ratings_BH, take(encoded["weights"], history_BH))
        return self.scaled(self.user_tower(first_BD)), None
