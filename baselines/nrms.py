"""NRMS (Wu et al., EMNLP 2019): self-attention over a title's words, and again over a reader's clicks."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.text import AdditiveAttention, TextTowers
from newsjax.common.checks import Size
from newsjax.common.features.schema import Needs
from newsjax.common.modeling.layers import masked_softmax
from newsjax.common.modeling.model import Batch, Embeddings, Fields


class SelfAttention(nn.Module):
    """The heads' softmax(Q K' / sqrt(head_dim)) V, side by side, with no output projection."""

    heads: int
    head_dim: int
    dtype: Any

    @nn.compact
    def __call__(self, x_ALD: jax.Array, *, mask: jax.Array) -> jax.Array:
        def project(name: str) -> jax.Array:
            layer = nn.Dense(self.heads * self.head_dim, use_bias=False, dtype=self.dtype, name=name)
            return layer(x_ALD.reshape(-1, x_ALD.shape[-1])).reshape(*mask.shape, self.heads, self.head_dim)

        scores = jnp.einsum("aqnd,aknd->anqk", project("query"), project("key")) * self.head_dim**-0.5
        weights = masked_softmax(scores, mask=mask[:, None, None])
        return jnp.einsum("anqk,aknd->aqnd", weights, project("value")).reshape(*mask.shape, -1)


class NRMS(TextTowers):
    """Articles and readers have vectors of `heads * head_dim` numbers."""

    heads: Size
    head_dim: Size

    @nn.nowrap
    def needs(self) -> Needs:
        return self.needs_of({"article.title": self.dim})

    def setup(self) -> None:
        self.words = SelfAttention(self.heads, self.head_dim, self.dtype)
        self.word_pool = AdditiveAttention(self.query_dim, self.dtype)
        self.clicks = SelfAttention(self.heads, self.head_dim, self.dtype)
        self.click_pool = AdditiveAttention(self.query_dim, self.dtype)
        self.drop = nn.Dropout(self.dropout)

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, jax.Array]:
        words_ALD, mask_AL = self.look_up(tables, articles, "article.title")
        words_ALD = self.words(self.drop(words_ALD, deterministic=not train), mask=mask_AL)
        return {"terms": self.word_pool(self.drop(words_ALD, deterministic=not train), mask=mask_AL)[0]}

    def user_vector(
        self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        clicked_BHD, mask_BH = self.clicked(encoded["terms"], batch)
        return self.click_pool(self.clicks(clicked_BHD, mask=mask_BH), mask=mask_BH)
