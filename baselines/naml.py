"""NAML (Wu et al., IJCAI 2019): attention over words, over an article's views, and over a reader's clicks."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.text import CATEGORIES, AdditiveAttention, TextCNN, TextTowers
from newsjax.common.checks import Size
from newsjax.common.features.schema import Needs
from newsjax.common.modeling.model import Batch, Embeddings, Fields

TEXTS = ("article.title", "article.abstract")


class NAML(TextTowers):
    """The views are the title, abstract, category and subcategory. One that an article lacks has weight zero."""

    filters: Size
    window: Size
    category_dim: Size

    @nn.nowrap
    def needs(self) -> Needs:
        return self.needs_of(dict.fromkeys(TEXTS, self.dim) | dict.fromkeys(CATEGORIES, self.category_dim))

    def setup(self) -> None:
        self.texts = {
            name: TextCNN(self.filters, self.window, self.query_dim, self.dropout, self.dtype) for name in TEXTS
        }
        self.categories = {name: nn.Dense(self.filters, dtype=self.dtype) for name in CATEGORIES}
        self.view_pool = AdditiveAttention(self.query_dim, self.dtype)
        self.click_pool = AdditiveAttention(self.query_dim, self.dtype)

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, jax.Array]:
        views, present = [], []
        for name in self.needs().fields:
            x_ALD, mask_AL = self.look_up(tables, articles, name)
            if name in TEXTS:
                views.append(self.texts[name](x_ALD, mask=mask_AL, train=train))
            else:
                views.append(nn.relu(self.categories[name](x_ALD[:, 0])))
            present.append(mask_AL.any(-1))
        return {"terms": self.view_pool(jnp.stack(views, 1), mask=jnp.stack(present, 1))[0]}

    def user_vector(
        self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        clicked_BHD, mask_BH = self.clicked(encoded["terms"], batch)
        return self.click_pool(clicked_BHD, mask=mask_BH)
