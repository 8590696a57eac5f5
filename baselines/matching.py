"""Two towers over field embeddings: YoutubeNet and DSSM."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.towers import ScaledUnit, TwoTowers
from newsjax.common.checks import SomeSizes
from newsjax.common.modeling.fields import LatentModel
from newsjax.common.modeling.layers import unit_length
from newsjax.common.modeling.model import Batch, Embeddings
from newsjax.common.modeling.networks import ACTIVATIONS, MLP, Activation


class FieldTowers(LatentModel, TwoTowers):
    """One network for the request's fields and one for the article's, with layers of the widths `hidden`."""

    hidden: SomeSizes
    activation: Activation

    @nn.nowrap
    def scopes(self) -> tuple[str, ...]:
        return ("article", "user", "context")


class YoutubeNet(FieldTowers):
    """The candidate generator of Covington et al. 2016, which treats the fields of all channels alike.

    An article's vector comes from its fields, so that a new one has a vector too. Its last layer is linear.
    """

    def setup(self) -> None:
        super().setup()
        self.user_tower = MLP(self.hidden, self.activation, self.dtype)
        self.article_tower = MLP(self.hidden[:-1], self.activation, self.dtype)
        self.article_output = nn.Dense(self.hidden[-1], dtype=self.dtype)

    def article_terms(self, fields: Sequence[jax.Array]) -> jax.Array:
        return self.article_output(self.article_tower(jnp.concatenate(fields, -1)))

    def user_vector(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> tuple[jax.Array, None]:
        return self.user_tower(jnp.concatenate(self.embed_reader(tables, encoded, batch).all, -1)), None


class BagTower(nn.Module):
    """A network over a bag of terms. The sum of their embeddings is the first layer's product."""

    hidden: Sequence[int]
    activation: str
    dtype: Any

    @nn.compact
    def __call__(self, fields: Sequence[jax.Array]) -> jax.Array:
        bias = self.param("bias", nn.initializers.zeros, fields[0].shape[-1:]).astype(self.dtype)
        return MLP(self.hidden, self.activation, self.dtype)(ACTIVATIONS[self.activation](sum(fields, bias)))


class DSSM(FieldTowers):
    """Huang et al. 2013: gamma * cosine(query, document), with the clicked articles as the query."""

    def setup(self) -> None:
        super().setup()
        self.query = BagTower(self.hidden, self.activation, self.dtype)
        self.document = BagTower(self.hidden, self.activation, self.dtype)
        self.gamma = ScaledUnit()

    def article_terms(self, fields: Sequence[jax.Array]) -> jax.Array:
        return unit_length(self.document(fields))

    def user_vector(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> tuple[jax.Array, None]:
        return self.gamma(self.query(self.embed_reader(tables, encoded, batch).all)), None
