"""LSTUR (An et al., ACL 2019): a reader's embedding for the long term, and a GRU over their clicks for the short."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.text import CATEGORIES, TextCNN, TextTowers
from newsjax.common.checks import Share, Size, whole
from newsjax.common.features.schema import EmbeddingTable, Needs
from newsjax.common.modeling.model import Batch, Embeddings, Fields

USER = "user.user_id"


class GRU(nn.Module):
    """The state after a sequence's last real step."""

    dtype: Any

    @nn.compact
    def __call__(self, x_BHD: jax.Array, start_BD: jax.Array, *, mask: jax.Array) -> jax.Array:
        size = start_BD.shape[-1]
        gates = self.param("gates", nn.initializers.orthogonal(), (size, 2 * size)).astype(self.dtype)
        proposal = self.param("proposal", nn.initializers.orthogonal(), (size, size)).astype(self.dtype)

        def step(state: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            x, real = inputs
            reset, update = jnp.split(nn.sigmoid(x[:, :-size] + state @ gates), 2, -1)
            proposed = jnp.tanh(x[:, -size:] + (reset * state) @ proposal)
            return jnp.where(real[:, None], update * state + (1 - update) * proposed, state), None

        inputs_HBD = nn.Dense(3 * size, dtype=self.dtype, name="input")(x_BHD.swapaxes(0, 1))
        return jax.lax.scan(step, jnp.zeros_like(inputs_HBD[0, :, :size]) + start_BD, (inputs_HBD, mask.T))[0]


class LSTUR(TextTowers):
    """An article is its title's vector beside its category's and subcategory's embeddings.

    Attributes:
        join: `ini` starts the GRU from the reader's embedding; `con` puts the two side by side, half the size each.
        id_unknown_rate: the share of readers whose embedding a training step hides.
    """

    filters: Annotated[int, whole(2)]
    window: Size
    category_dim: Size
    join: Literal["ini", "con"]
    id_unknown_rate: Share

    @nn.nowrap
    def sizes(self) -> tuple[int, int]:
        """Of the long-term and the short-term vector."""
        size = self.filters + self.category_dim * sum(name in self.schema for name in CATEGORIES)
        return (size, size) if self.join == "ini" else (size // 2, size - size // 2)

    @nn.nowrap
    def needs(self) -> Needs:
        needs = self.needs_of({"article.title": self.dim} | dict.fromkeys(CATEGORIES, self.category_dim))
        users = {
            self.schema[USER].vocabulary: EmbeddingTable(self.sizes()[0], 0.0, self.embedding_l2, self.id_unknown_rate)
        }
        return replace(needs, fields=(*needs.fields, USER), tables={**needs.tables, **users})

    def setup(self) -> None:
        self.title = TextCNN(self.filters, self.window, self.query_dim, self.dropout, self.dtype)
        self.gru = GRU(self.dtype)

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, jax.Array]:
        words_ALD, mask_AL = self.look_up(tables, articles, "article.title")
        categories = [self.look_up(tables, articles, name)[0][:, 0] for name in CATEGORIES if name in self.schema]
        return {"terms": jnp.concatenate([self.title(words_ALD, mask=mask_AL, train=train), *categories], -1)}

    def user_vector(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> tuple[jax.Array, None]:
        clicked_BHD, mask_BH = self.clicked(encoded["terms"], batch)
        long_BD = self.look_up(tables, batch.request, USER)[0][:, 0]
        if self.join == "ini":
            return self.gru(clicked_BHD, long_BD, mask=mask_BH), None
        short_BD = self.gru(clicked_BHD, jnp.zeros((len(long_BD), self.sizes()[1]), self.dtype), mask=mask_BH)
        return jnp.concatenate([short_BD, long_BD], -1), None
