"""PCNN, the news representation extractor: one CNN over the title and one over the profile."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from common.modeling.model import Embeddings, Fields
from dan.cnn import CNN, Filters

MAPPINGS = ("none", "linear", "tanh", "sigmoid")


class PCNN(nn.Module):
    """I = [r(T); r(C)], projected to `features`. Without entities and types there is no r(C)."""

    features: int
    title: Filters
    profile: Filters
    use_entities: bool
    use_types: bool
    mapping: str
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, tables: Embeddings, articles: Fields) -> jax.Array:
        """[A, features]."""
        parts = [CNN(self.title, self.dtype, name="title_cnn")(tables["word"][articles["article.title"].T])]
        profile = []
        if self.use_entities:
            profile.append(tables["entity"][articles["article.profile"].T])
        if self.use_types:
            profile.append(
                self._map_types(tables["type"], tables["word"].shape[1])[articles["article.profile_types"].T]
            )
        if profile:  # C = [e_1, f(g_1), e_2, f(g_2), ...]
            rows = jnp.stack(profile, 1).reshape(-1, *profile[0].shape[1:])
            parts.append(CNN(self.profile, self.dtype, name="profile_cnn")(rows))
        return nn.Dense(self.features, dtype=self.dtype, name="projection")(jnp.concatenate(parts, -1))

    def _map_types(self, types: jax.Array, dim: int) -> jax.Array:
        """f(g) = g, M_t g or sigma(M_t g + b), for each row of the table."""
        if self.mapping == "none":
            return types
        mapped = nn.Dense(dim, use_bias=self.mapping != "linear", dtype=self.dtype, name="mapping")(types)
        if self.mapping == "linear":
            return mapped
        return {"tanh": nn.tanh, "sigmoid": nn.sigmoid}[self.mapping](mapped).at[0].set(0)  # padding stays zero
