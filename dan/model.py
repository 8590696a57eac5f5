"""DAN (Zhu et al., AAAI 2019): PCNN, ANN and ARNN, joined by a cosine. docs/dan.md describes every setting."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from common.batches.batch import Batch, Fields
from common.errors import UserError
from common.features.schema import Needs, Table
from common.modeling.model import Embeddings, Model, Scores
from dan.ann import ANN, FORMS
from dan.arnn import ARNN, INTEGRATIONS
from dan.cnn import Filters
from dan.convolution import Pair
from dan.pcnn import MAPPINGS, PCNN
from dan.similarity import Similarity, unit_length

CHOICES = {"mapping": MAPPINGS, "attention": FORMS, "integration": INTEGRATIONS}
SIZES = ("dim", "type_dim", "news_dim", "filters", "sequence_filters")
PAIRS = (
    *(f"{cnn}_{part}" for cnn in ("title", "profile", "sequence") for part in ("stride", "pool", "pool_stride")),
    "sequence_filter_size",
)


class Encoded(NamedTuple):
    """All that needs no request: [A, news_dim] each."""

    news: jax.Array  # I
    unit: jax.Array  # I / |I|
    key: jax.Array  # W_w I + b
    query: jax.Array  # W_t I


class DAN(Model):
    """The values of these settings are in configs/dan.py."""

    dim: int
    type_dim: int
    news_dim: int
    use_entities: bool
    use_types: bool
    mapping: str
    attention: str
    use_arnn: bool
    integration: str
    filters: int
    title_filter: tuple[float, float]
    title_stride: Pair
    title_pool: Pair
    title_pool_stride: Pair
    profile_filter: tuple[float, float]
    profile_stride: Pair
    profile_pool: Pair
    profile_pool_stride: Pair
    sequence_filters: int
    sequence_filter_size: Pair
    sequence_stride: Pair
    sequence_pool: Pair
    sequence_pool_stride: Pair
    dropout: float
    l2: float
    embedding_l2: float
    word_scale: float
    entity_scale: float
    unknown_rate: float

    def setup(self) -> None:
        profile = self._profile_fields()
        title_size = _share(self.title_filter, self.schema["article.title"].width, self.dim)
        profile_size = _share(self.profile_filter, sum(self.schema[name].width for name in profile), self.dim)
        self.pcnn = PCNN(
            self.news_dim,
            Filters(self.filters, title_size, self.title_stride, self.title_pool, self.title_pool_stride),
            Filters(self.filters, profile_size, self.profile_stride, self.profile_pool, self.profile_pool_stride),
            use_entities="article.profile" in profile,
            use_types="article.profile_types" in profile,
            mapping=self.mapping,
            dtype=self.dtype,
        )
        self.ann = ANN(self.news_dim, self.attention, self.dtype)
        pooling = (self.sequence_pool, self.sequence_pool_stride)
        sequence = Filters(self.sequence_filters, self.sequence_filter_size, self.sequence_stride, *pooling)
        self.arnn = ARNN(self.news_dim, self.attention, self.integration, sequence, self.dtype)
        self.similarity = Similarity(self.dropout, self.dtype)
        self.drop = nn.Dropout(self.dropout)

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> Encoded:
        news = self.drop(self.pcnn(tables, articles), deterministic=not train)
        return Encoded(news, unit_length(news), self.ann.key(news), self.ann.query(news))

    def score(self, tables: Embeddings, encoded: Encoded, batch: Batch, *, train: bool) -> Scores:
        history, candidates = batch.history[self.schema.channels[0]], batch.candidates
        mask_BH, clicked_BHD = history != 0, encoded.news[history]
        weights_BCH = self.ann.weights(encoded.key[history], encoded.query[candidates], mask_BH[:, None])
        sequence_BD = self.arnn(clicked_BHD, mask_BH) if self.use_arnn else None
        logits_BC = self.similarity(sequence_BD, weights_BCH, clicked_BHD, encoded.unit[candidates], train=train)
        return Scores(logits_BC, weights_BCH)

    @nn.nowrap
    def needs(self) -> Needs:
        self._check_settings()
        fields = ("article.title", *self._profile_fields())
        tables = {
            "word": Table(self.dim, self.word_scale, self.embedding_l2, self.unknown_rate),
            "entity": Table(self.dim, self.entity_scale, self.embedding_l2),
            "type": Table(self.type_dim, self.word_scale, self.embedding_l2),
        }
        used = [self.schema[name].vocabulary for name in fields]
        return Needs(fields, self.schema.channels[:1], {name: tables[name] for name in used})

    @nn.nowrap
    def weight_l2(self) -> float:
        return self.l2

    @nn.nowrap
    def _profile_fields(self) -> list[str]:
        wanted = {"article.profile": self.use_entities, "article.profile_types": self.use_types}
        return [name for name, on in wanted.items() if on and name in self.schema]

    @nn.nowrap
    def _check_settings(self) -> None:
        def require(name: str, holds: bool, what: str) -> None:
            if not holds:
                raise UserError(f"model.{name} is {getattr(self, name)!r}; it must be {what}.")

        def is_pair(name: str, kinds: tuple[type, ...], most: float) -> bool:
            value = getattr(self, name)
            return isinstance(value, tuple) and [type(x) in kinds and 0 < x <= most for x in value] == [True, True]

        for name, choices in CHOICES.items():
            require(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        for name in SIZES:
            require(name, getattr(self, name) >= 1, "at least 1")
        for name in PAIRS:
            require(name, is_pair(name, (int,), jnp.inf), "two whole numbers of at least 1, such as (2, 2)")
        for name in ("title_filter", "profile_filter"):
            what = "two fractions of the input's rows and columns, above 0 and at most 1, such as (0.5, 0.5)"
            require(name, is_pair(name, (int, float), 1), what)
        for name in ("dropout", "unknown_rate"):
            require(name, 0 <= getattr(self, name) < 1, "at least 0 and below 1")
        for name in ("l2", "embedding_l2"):
            require(name, 0 <= getattr(self, name) < jnp.inf, "a finite number of at least 0")
        for name in ("word_scale", "entity_scale"):
            require(name, 0 < getattr(self, name) < jnp.inf, "a finite number above 0")
        if self.mapping == "none" and "article.profile_types" in self._profile_fields():
            require("type_dim", self.type_dim == self.dim, f"model.dim ({self.dim}) when model.mapping is 'none'")


def _share(fractions: tuple[float, float], rows: int, columns: int) -> Pair:
    """Rounded down, to at least 1. The margin lets 0.333 stand for a third."""
    return max(int((fractions[0] + 5e-4) * rows), 1), max(int((fractions[1] + 5e-4) * columns), 1)
