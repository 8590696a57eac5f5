"""Rankers built on one plain network over all fields: YoutubeRank, Deep&Wide and DeepFM."""

from collections.abc import Sequence
from typing import Any

import jax

from newsjax.baselines.factorization import FactorModel, machine, machine_terms
from newsjax.common.checks import Share, Sizes
from newsjax.common.modeling.fields import LatentModel, Reader, columns, wide
from newsjax.common.modeling.model import Batch, Embeddings, Scores
from newsjax.common.modeling.networks import Activation, PairNetwork


class DeepRanker(LatentModel):
    """The network over the first `dim` columns, plus a subclass's shallow model. Its last bias serves both."""

    hidden: Sizes
    activation: Activation
    dropout: Share

    def setup(self) -> None:
        super().setup()
        self.deep = PairNetwork(self.hidden, self.activation, self.dtype, self.dropout)

    def shallow_terms(self, fields: Sequence[jax.Array]) -> Any:
        """What `shallow` needs of an article."""
        raise NotImplementedError

    def shallow(self, reader: Reader, articles: Any, pair: Sequence[jax.Array]) -> jax.Array | float:
        raise NotImplementedError

    def article_terms(self, fields: Sequence[jax.Array]) -> tuple[jax.Array, Any]:
        return self.deep.article_term(columns(fields, slice(self.dim))), self.shallow_terms(fields)

    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        reader, pair = self.embed_reader(tables, encoded, batch), self.embed_pairs(tables, batch)
        term_BCD, shallow_terms = self.candidate_terms(encoded, batch, train=train)
        own = slice(self.dim)
        deep_BC = self.deep(columns(reader.all, own), term_BCD, columns(pair, own), train=train)
        return Scores(deep_BC + self.shallow(reader, shallow_terms, pair))


class YoutubeRank(DeepRanker):
    """The ranking network of Covington et al. 2016: the network alone."""

    def shallow_terms(self, fields: Sequence[jax.Array]) -> None:
        return None

    def shallow(self, reader: Reader, articles: Any, pair: Sequence[jax.Array]) -> float:
        return 0.0


class DeepWide(DeepRanker, FactorModel):
    """Cheng et al. 2016: the network plus a linear model."""

    def shallow_terms(self, fields: Sequence[jax.Array]) -> jax.Array:
        return wide(fields)

    def shallow(self, reader: Reader, articles: Any, pair: Sequence[jax.Array]) -> jax.Array:
        return wide(reader.all)[:, None] + articles + wide(pair)


class DeepFM(DeepRanker, FactorModel):
    """Guo et al. 2017: the network plus a factorization machine over the same field embeddings."""

    def shallow_terms(self, fields: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
        return machine_terms(fields)

    def shallow(self, reader: Reader, articles: Any, pair: Sequence[jax.Array]) -> jax.Array:
        return machine(reader, articles, pair)
