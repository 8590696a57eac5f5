"""The base of baselines that score by the dot product of a user's vector and an article's."""

from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.layers import listwise_loss, take, unit_length
from newsjax.common.modeling.model import Batch, Embeddings, IndexableModel, Scores
from newsjax.common.modeling.networks import dot

FIRST_COSINE_SCALE = 5.0


class ScaledUnit(nn.Module):
    """A vector whose dot product with a unit vector is their cosine times a learned, positive scale."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return unit_length(x) * FIRST_COSINE_SCALE * jnp.exp(self.param("log_scale", nn.initializers.zeros, ()))


class TwoTowers(IndexableModel):
    """A subclass gives `user_vector`, and the articles' vectors under `terms` in the result of `encode_articles`.

    Attributes:
        objective: `softmax` of a click against its negatives, or `logistic`, whose scores are also probabilities.
    """

    objective: Literal["softmax", "logistic"]

    def user_vector(
        self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool
    ) -> tuple[jax.Array, jax.Array | None]:
        """[B, D], and any attention [B, H] over the target channel's history."""
        raise NotImplementedError

    def candidate_terms(self, encoded: Any, batch: Batch, *, train: bool) -> Any:
        return take(encoded["terms"], batch.candidates)

    @nn.compact
    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        user_BD, weights = self.user_vector(tables, encoded, batch, train=train)
        logits_BC = dot(user_BD, self.candidate_terms(encoded, batch, train=train))
        if self.objective == "logistic":  # a bias cancels in the softmax
            logits_BC += self.param("bias", nn.initializers.zeros, ())
        if weights is not None:
            weights = jnp.broadcast_to(weights[:, None], (*logits_BC.shape, weights.shape[-1]))
        return Scores(logits_BC, weights)

    def encode_user(self, tables: Embeddings, encoded: Any, batch: Batch) -> jax.Array:
        return self.user_vector(tables, encoded, batch, train=False)[0]

    @nn.nowrap
    def article_vectors(self, encoded: Any) -> jax.Array:
        return encoded["terms"]

    @nn.nowrap
    def loss(self, logits_BC: jax.Array, labels_BC: jax.Array, mask_BC: jax.Array) -> jax.Array:
        if self.objective == "logistic":
            return super().loss(logits_BC, labels_BC, mask_BC)
        return listwise_loss(logits_BC, labels_BC, mask=mask_BC)

    @nn.nowrap
    def learns_rates(self) -> bool:
        return self.objective == "logistic"
