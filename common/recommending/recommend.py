"""Ranks the live, unread articles for each reader, and says why."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.evaluation.evaluate import finite_scores, probability
from newsjax.common.features.features import Features
from newsjax.common.log.log import PADDING, Log
from newsjax.common.log.people import person
from newsjax.common.log.ragged import offsets_of, padded, spans
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import Reasons, Scorer
from newsjax.common.recommending.audience import Audience
from newsjax.common.recommending.shortlister import Shortlister
from newsjax.common.tabular.times import format_time

SHORTLIST = 300
_CANDIDATES_AT_ONCE = 500_000
_CLICKS_SHOWN = 3


def recommend(
    scorer: Scorer, features: Features, audience: Audience, k: int, retriever: Shortlister | None
) -> Iterator[pl.DataFrame]:
    """Chunks of user_id, rank, article_id, title, score (a click probability) and reason."""
    if k < 1:
        raise UserError(f"--k is {k}, but must be at least 1.")
    log, pool = features.log, features.pools.live_articles(audience.time)
    if not len(pool):
        first, end = map(format_time, features.clock.span)
        raise UserError(
            f"No article was published, shown or read in the {features.settings.live_days:g} days before "
            f"{format_time(audience.time)}. The log runs from {first} to {end}: move --at, or give a newer --data."
        )
    shortlist = max(SHORTLIST, k)
    step = max(_CANDIDATES_AT_ONCE // (min(4 * shortlist, len(pool)) if retriever else len(pool)), 1)
    for start in range(0, len(audience.keys), step):
        readers = replace(audience, keys=audience.keys[start : start + step])
        requests = readers.requests(features)
        past = (requests.history or log.first_reads).offsets
        if retriever:
            items = retriever.shortlist(
                readers, log, pool, shortlist + int((past[requests.user + 1] - past[requests.user]).max())
            )
        else:
            items = np.broadcast_to(pool, (len(requests), len(pool)))
        kept = (items != PADDING) & ~features.clock.has_read_any(requests, items)
        if retriever:
            kept &= kept.cumsum(1) <= shortlist
        requests = features.with_signals(requests.offering(offsets_of(kept.sum(1)), items[kept]))
        best = _best(requests, finite_scores(scorer, requests), k)
        rank = spans(np.ones(len(best), np.int64), 1 + np.diff(best.offsets))[0]
        yield pl.DataFrame({"user_id": person(readers.keys)[best.owners()], "rank": rank}).with_columns(
            *log.items.select("article_id", "title")[best.item],
            score=probability(best.columns["score"]),
            reason=_in_words(scorer.explain(best), log),
        )


def _best(requests: Requests, scores: np.ndarray, k: int) -> Requests:
    """Each request's top k, in order, with the column `score`. Equal scores keep the pool's order."""
    start, lengths = requests.offsets[:-1], np.diff(requests.offsets)
    width = int(lengths.max(initial=0))
    table = np.where(np.arange(width) < lengths[:, None], padded(scores, start, start + lengths, width), -np.inf)
    cut = -np.partition(-table, k - 1, 1)[:, k - 1] if k < width else np.full(len(requests), -np.inf)
    owner = requests.owners()
    index = np.flatnonzero(scores >= cut[owner])
    index = index[np.lexsort((-scores[index], owner[index]))]
    first = np.searchsorted(owner[index], np.arange(len(requests)))
    places, offsets = spans(first, first + np.minimum(lengths, k))
    columns = {name: values[index[places]] for name, values in {**requests.columns, "score": scores}.items()}
    return requests.offering(offsets, requests.item[index[places]], **columns)


def _in_words(reasons: Reasons, log: Log) -> pl.Expr:
    """The channels' weights, and the past clicks that weighed most."""

    def share(label: pl.Expr, weights: np.ndarray) -> pl.Expr:
        weight = pl.lit(pl.Series(weights.astype(np.float32)))
        return pl.when(weight > 0).then(pl.format("{} {}%", label, (100 * weight).round().cast(pl.Int32)))

    def listed(heading: str, parts: list[pl.Expr]) -> pl.Expr:
        joined = pl.concat_str(parts, separator=", ", ignore_nulls=True)
        return pl.when(joined != "").then(heading + joined)

    sentences = [pl.lit(None, pl.String)]
    if reasons.channel_weights:
        sentences.append(
            listed("channels: ", [share(pl.lit(name), one) for name, one in reasons.channel_weights.items()])
        )
    if reasons.history is not None and reasons.history_weights is not None:
        names = pl.format('"{}"', pl.coalesce(pl.col("title").replace("", None), "article_id"))
        order = np.argsort(-reasons.history_weights, 1, kind="stable")[:, :_CLICKS_SHOWN]
        items, weights = (np.take_along_axis(one, order, 1).T for one in (reasons.history, reasons.history_weights))
        titles = [pl.lit(log.items.select("article_id", "title")[one].select(names).to_series()) for one in items]
        sentences.append(listed("after reading: ", list(map(share, titles, weights))))
    return pl.concat_str(sentences, separator="; ", ignore_nulls=True)
