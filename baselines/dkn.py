"""DKN (Wang et al., WWW 2018), with an article's profile as its knowledge, as the DAN paper runs it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.baselines.attention import Affine
from newsjax.baselines.text import TokenModel
from newsjax.baselines.titles import Pretrained, fewest_rows, shifted
from newsjax.common.checks import Amount, Size, SomeSizes, one_of
from newsjax.common.features.schema import VECTOR, Needs
from newsjax.common.modeling.fields import DAN_FEATURES
from newsjax.common.modeling.layers import masked_softmax, take
from newsjax.common.modeling.model import Batch, Embeddings, Fields, Scores


class Channel(NamedTuple):
    """Each place's embedding is `rows[ids]`. Row 0 is padding."""

    rows: jax.Array  # [V, D]
    ids: jax.Array  # [A, L]


class Convolution(nn.Module):
    """ReLU filters over `window` positions of the stacked channels, centred on each, with zeros past the ends.

    A step has far fewer distinct words than tokens, so each part of the kernel is applied to the rows, and then taken.
    """

    filters: int
    window: int
    dtype: Any

    @nn.compact
    def __call__(self, channels: Sequence[Channel], length: int) -> jax.Array:
        width = channels[0].rows.shape[-1]
        kernel, bias = Affine(self.filters, self.dtype, name="Dense_0")(self.window * len(channels) * width)
        kernel_WCDF, maps = kernel.reshape(self.window, len(channels), width, self.filters), bias
        for number, (rows_VD, ids_AL) in enumerate(channels):
            reach = min(ids_AL.shape[1] + self.window // 2, length)
            padded = jnp.pad(ids_AL, ((0, 0), (0, reach - ids_AL.shape[1])))[..., None]
            parts = zip(kernel_WCDF[:, number], shifted([padded] * self.window), strict=True)
            own = sum(take(rows_VD @ part, ids[..., 0]) for part, ids in parts)
            maps += jnp.pad(own, ((0, 0), (0, length - reach), (0, 0)))
        return nn.relu(maps)


class KCNN(nn.Module):
    """Stacks words and each kind of knowledge, mapped by tanh(M e + b), as channels; convolves; takes the maximum."""

    filters: int
    windows: Sequence[int]
    dtype: Any

    @nn.compact
    def __call__(self, channels: Sequence[Channel], *, words: bool) -> jax.Array:
        """From channels, any `words` first, to [A, filters * len(windows)]."""
        length, mapped = max(ids.shape[1] for _, ids in channels), []
        for index, (rows_VD, ids_AL) in enumerate(channels):
            if index or not words:
                rows_VD = jnp.tanh(nn.Dense(rows_VD.shape[-1], dtype=self.dtype)(rows_VD))
            mapped.append(Channel(rows_VD.astype(self.dtype).at[0].set(0), ids_AL))
        mask_AL = jnp.stack([jnp.pad(ids, ((0, 0), (0, length - ids.shape[1]))) for _, ids in channels]).any(0)
        maps = [Convolution(self.filters, window, self.dtype)(mapped, length) for window in self.windows]
        return jnp.concatenate([(map_ALD * mask_AL[..., None]).max(1) for map_ALD in maps], -1)


class Match(nn.Module):
    """A network with one hidden layer over two joined vectors. Each side's product can be computed beforehand."""

    hidden: int
    dtype: Any

    def setup(self) -> None:
        self.reader = nn.Dense(self.hidden, use_bias=False, dtype=self.dtype)
        self.candidate = nn.Dense(self.hidden, dtype=self.dtype)
        self.output = nn.Dense(1, use_bias=False, dtype=self.dtype)

    def __call__(self, reader_term: jax.Array, candidate_term: jax.Array) -> jax.Array:
        return self.output(nn.relu(reader_term + candidate_term))[..., 0]


class DKN(TokenModel):
    """The candidate attends over the clicks, and is then matched with their weighted sum.

    Attributes:
        features: `title_profile`, or `title` for the DAN paper's DKN(-).
        match: `network` is the paper's two networks of `hidden` units; `dot` is a dot product in both places.
    """

    features: Annotated[str, one_of(*DAN_FEATURES)]
    filters: Size
    windows: SomeSizes
    match: Literal["network", "dot"]
    hidden: Size
    l2: Amount

    @nn.nowrap
    def needs(self) -> Needs:
        return self.needs_of(dict.fromkeys(DAN_FEATURES[self.features], self.dim))

    @nn.nowrap
    def weight_l2(self) -> float:
        return self.l2

    def setup(self) -> None:
        self.kcnn = KCNN(self.filters, self.windows, self.dtype)
        self.vector = Pretrained(self.filters * len(self.windows), 0.0, self.dtype)
        self.attention = Match(self.hidden, self.dtype)
        self.click = Match(self.hidden, self.dtype)
        self.bias = self.param("bias", nn.initializers.zeros, ())

    def encode_articles(self, tables: Embeddings, articles: Fields, *, train: bool) -> dict[str, jax.Array]:
        names = [name for name in self.needs().fields if name != VECTOR]
        channels = [Channel(*fewest_rows(tables[self.schema[name].vocabulary], articles[name])) for name in names]
        news_AD = self.kcnn(channels, words=not self.pretrained()) if channels else jnp.zeros((), self.dtype)
        if self.pretrained():
            news_AD += self.vector(articles[VECTOR], train=train)
        if self.match == "dot":
            return {"key": news_AD, "query": news_AD}
        return {
            "key": self.attention.reader(news_AD),
            "query": self.attention.candidate(news_AD),
            "value": self.click.reader(news_AD),  # linear, so it commutes with the weighted sum
            "candidate": self.click.candidate(news_AD),
        }

    def score(self, tables: Embeddings, encoded: Any, batch: Batch, *, train: bool) -> Scores:
        keys_BHD, mask_BH = self.clicked(encoded["key"], batch)
        queries_BCD = take(encoded["query"], batch.candidates)
        if self.match == "dot":
            # Scaled, since sums of hundreds of non-negative products would start the softmax and the loss saturated.
            scores_BCH = jnp.einsum("bcd,bhd->bch", queries_BCD, keys_BHD) * keys_BHD.shape[-1] ** -0.5
        else:
            scores_BCH = self.attention(keys_BHD[:, None], queries_BCD[:, :, None])
        weights_BCH = masked_softmax(scores_BCH.astype(jnp.float32), mask=mask_BH[:, None])
        if self.match == "dot":
            logits_BC = (weights_BCH * scores_BCH).sum(-1)
        else:
            user_BCD = weights_BCH.astype(self.dtype) @ self.clicked(encoded["value"], batch)[0]
            logits_BC = self.click(user_BCD, take(encoded["candidate"], batch.candidates))
        return Scores(logits_BC.astype(jnp.float32) + self.bias, weights_BCH)
