"""The Deep Fusion Model (Lian et al., IJCAI 2018), for retrieval (Eq. 7) and for ranking (Eq. 8)."""

from collections.abc import Sequence
from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.checks import Amount, Sizes, each, whole
from newsjax.common.errors import UserError
from newsjax.common.features.schema import Needs
from newsjax.common.modeling.fields import LatentModel, Reader, columns, wide
from newsjax.common.modeling.model import Batch, Embeddings, IndexableModel, Scores
from newsjax.common.modeling.networks import Activation, PairNetwork, dot
from newsjax.dfm.attention import AttentiveFusion
from newsjax.dfm.inception import Inception


class DeepFusion(LatentModel):
    """The user's and the article's vectors, which both heads use. They read the first `dim` columns of the tables.

    Attributes:
        depths: of the inception module's branches.
        inception: false gives the paper's AFM, whose towers are the deepest branch alone.
        merged: adds the channel that holds all of a user's fields.
        tau: multiplies the attention scores.
    """

    depths: Annotated[tuple[int, ...], each(whole(0), 1)]
    inception: bool
    merged: bool
    tau: Amount
    activation: Activation

    @nn.nowrap
    def needs(self) -> Needs:
        needs = super().needs()
        for name in {"profile", "merged"}.intersection(needs.channels):
            raise UserError(f"DFM has its own channel called {name!r}. Rename that channel in the log's events.")
        return needs

    @nn.nowrap
    def tower_names(self) -> tuple[str, ...]:
        return (*self.channels(), *["profile"] * bool(self.fields("user")), *["merged"] * self.merged)

    def setup(self) -> None:
        super().setup()
        depths = self.depths if self.inception else (max(self.depths),)
        self.article_tower = Inception(self.dim, depths, self.activation, self.dtype)
        self.towers = [Inception(self.dim, depths, self.activation, self.dtype) for _ in self.tower_names()]
        self.fusion = AttentiveFusion(self.dim, self.tau, self.activation, self.dtype)
        self.bias = self.param("bias", nn.initializers.zeros, ())

    def article_vector(self, fields: Sequence[jax.Array]) -> jax.Array:
        return self.article_tower(columns(fields, slice(self.dim)))

    def fuse(self, reader: Reader, batch: Batch) -> tuple[jax.Array, dict[str, jax.Array]]:
        """The user's vector [B, D], and each channel's weight [B, 1]."""
        names, own = self.tower_names(), slice(self.dim)
        inputs = {**reader.channels, "profile": reader.profile, "merged": reader.user}
        vectors = [tower(columns(inputs[name], own)) for name, tower in zip(names, self.towers, strict=True)]
        always = jnp.ones(len(vectors[0]), bool)
        present = [batch.history[name].any(-1) if name in reader.channels else always for name in names]
        user_BD, weights_BT = self.fusion(vectors, columns(reader.context, own), mask_BT=jnp.stack(present, -1))
        return user_BD, {name: weights_BT[:, index, None] for index, name in enumerate(names)}


class Retriever(DeepFusion, IndexableModel):
    """Eq. 7, plus one bias for all pairs, which calibrates the log loss and changes no ranking."""

    @nn.nowrap
    def scopes(self) -> tuple[str, ...]:
        return ("article", "user", "context")

    def article_terms(self, fields: Sequence[jax.Array]) -> jax.Array:
        return self.article_vector(fields)

    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        user_BD, weights = self.fuse(self.embed_reader(tables, encoded, batch), batch)
        articles_BCD = self.candidate_terms(encoded, batch, train=train)
        return Scores(dot(user_BD, articles_BCD) + self.bias, channel_weights=weights)

    def encode_user(self, tables: Embeddings, encoded: Any, batch: Batch) -> jax.Array:
        return self.fuse(self.embed_reader(tables, encoded, batch), batch)[0]

    @nn.nowrap
    def article_vectors(self, encoded: Any) -> jax.Array:
        return encoded["terms"]


class Ranker(DeepFusion):
    """Eq. 8. A table's row is the fusion part's embedding, then the deep part's, then the wide part's weight.

    Attributes:
        hidden: the widths of the deep part's layers.
    """

    hidden: Sizes

    @nn.nowrap
    def width(self) -> int:
        return 2 * self.dim + 1

    def setup(self) -> None:
        super().setup()
        self.deep = PairNetwork(self.hidden, self.activation, self.dtype)
        self.w0 = self.param("w0", nn.initializers.ones, ())

    def article_terms(self, fields: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array, jax.Array]:
        return wide(fields), self.deep.article_term(columns(fields, slice(self.dim, -1))), self.article_vector(fields)

    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        reader, pair = self.embed_reader(tables, encoded, batch), self.embed_pairs(tables, batch)
        article_wide_BC, article_deep_BCD, articles_BCD = self.candidate_terms(encoded, batch, train=train)
        user_BD, weights = self.fuse(reader, batch)
        own = slice(self.dim, -1)
        wide_BC = wide(reader.all)[:, None] + article_wide_BC + wide(pair)
        deep_BC = self.deep(columns(reader.all, own), article_deep_BCD, columns(pair, own), train=train)
        return Scores(wide_BC + deep_BC + self.w0 * dot(user_BD, articles_BCD) + self.bias, channel_weights=weights)
