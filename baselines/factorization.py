"""Logistic regression, the factorization machine (Rendle 2010) and SVDFeature (Chen et al. 2012).

A feature's value is its share of its field. A table's last column is the linear weight.
"""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.fields import FieldModel, LatentModel, Reader, wide
from newsjax.common.modeling.layers import mean_of_rows, take
from newsjax.common.modeling.model import Batch, Embeddings, Fields, Scores
from newsjax.common.modeling.networks import dot


def _total(fields: Sequence[jax.Array]) -> jax.Array:
    """The sum of the fields' latent vectors."""
    return sum((field[..., :-1].astype(jnp.float32) for field in fields), jnp.zeros(()))


def _products(vectors: Sequence[jax.Array]) -> jax.Array:
    """The sum of the dot products of all pairs, in linear time."""
    before, products = vectors[0], jnp.zeros_like(vectors[0])
    for vector in vectors[1:]:
        before, products = before + vector, products + before * vector
    return products.sum(-1)


def machine_terms(fields: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
    """A factorization machine over these fields alone, and the vector through which they meet any others."""
    return wide(fields) + _products([_total([field]) for field in fields]), _total(fields)


def machine(reader: Reader, articles: tuple[jax.Array, jax.Array], pair: Sequence[jax.Array]) -> jax.Array:
    """[B, C]: the linear term plus the dot products of all pairs of fields. `articles` are `machine_terms`."""
    (reader_B, reader_BD), (articles_BC, articles_BCD) = machine_terms(reader.all), articles
    across_BC = _products([reader_BD[:, None], articles_BCD, *(_total([field]) for field in pair)])
    return reader_B[:, None] + articles_BC + wide(pair) + across_BC


class LR(FieldModel):
    """w . s + b."""

    @nn.nowrap
    def width(self) -> int:
        return 1

    def article_terms(self, fields: Sequence[jax.Array]) -> jax.Array:
        return wide(fields)

    @nn.compact
    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        reader, pair = self.embed_reader(tables, encoded, batch), self.embed_pairs(tables, batch)
        linear_BC = wide(reader.all)[:, None] + self.candidate_terms(encoded, batch, train=train) + wide(pair)
        return Scores(linear_BC + self.param("bias", nn.initializers.zeros, ()))


class FactorModel(LatentModel):
    """A table's row is a latent vector and then a linear weight."""

    @nn.nowrap
    def width(self) -> int:
        return self.dim + 1


class FM(FactorModel):
    """b + w . x + the sum over pairs of features of (v_i . v_j) x_i x_j.

    Pairs inside one of the request's fields are left out: they are the same for all its candidates.
    """

    def article_terms(self, fields: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
        return machine_terms(fields)

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, Any]:
        encoded = super().encode_articles(tables, articles, train=train)
        inside_A = jnp.zeros(len(encoded["terms"][0]))  # pairs inside one field, such as two words of a title
        for field in self.fields("article"):
            if field.kind == "multivalent":
                ids, norms = articles[field.name], jnp.square(_total([tables[field.vocabulary]])).sum(-1, keepdims=True)
                squares_A = mean_of_rows(norms, ids)[:, 0] / jnp.maximum((ids != 0).sum(-1), 1)
                inside_A += (jnp.square(_total([encoded["fields"][field.name]])).sum(-1) - squares_A) / 2
        return {**encoded, "inside": inside_A}

    @nn.compact
    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        reader, pair = self.embed_reader(tables, encoded, batch), self.embed_pairs(tables, batch)
        across_BC = machine(reader, self.candidate_terms(encoded, batch, train=train), pair)
        inside_BC = take(encoded["inside"], batch.candidates)
        return Scores(across_BC + inside_BC + self.param("bias", nn.initializers.zeros, ()))


class SVDFeature(FactorModel):
    """The DFM paper's Eq. 2: w . s + (sum of the user's vectors) . (sum of the article's) + b."""

    def article_terms(self, fields: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
        return wide(fields), _total(fields)

    @nn.compact
    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        reader, pair = self.embed_reader(tables, encoded, batch), self.embed_pairs(tables, batch)
        articles_BC, articles_BCD = self.candidate_terms(encoded, batch, train=train)
        linear_BC = wide(reader.all)[:, None] + articles_BC + wide(pair)
        return Scores(
            linear_BC + dot(_total(reader.user), articles_BCD) + self.param("bias", nn.initializers.zeros, ())
        )
