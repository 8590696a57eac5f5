"""What a model does beyond its accuracy: the lists that it recommends, and how it weighs a reader's channels."""

import itertools
from dataclasses import dataclass

import numpy as np
import polars as pl

from newsjax.common.features.features import Features
from newsjax.common.log.ids import rows_of
from newsjax.common.log.log import NOBODY, PADDING
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import FinalScorer, Scorer
from newsjax.common.recommending.audience import Audience
from newsjax.common.recommending.recommend import Recommender
from newsjax.common.recommending.rules import Rules
from newsjax.common.tabular.tables import person

LIST_READERS, LIST_LENGTH = 100, 10
WEIGHED_READERS, ENGAGEMENT_GROUPS = 2000, 5
_EXAMPLES, _EXAMPLE_LENGTH = 3, 5


@dataclass(frozen=True)
class Example:
    reads: list[str]  # the latest titles, newest first
    picks: list[tuple[str, float, str]]  # title, score, reason


@dataclass(frozen=True)
class ChannelWeights:
    quantiles: dict[str, list[float]]  # 5, 25, 50, 75 and 95%, among the readers who have the channel
    engagement: list[tuple[float, float]]  # by rising group: the target channel's share of events, and its weight


def lists(scorer: FinalScorer, features: Features, readers: Requests) -> tuple[dict[str, float], list[Example]]:
    """Coverage, novelty and diversity of the first readers' top lists, all at their median time, and a few lists."""
    log, readers = features.log, readers.without_candidates(np.flatnonzero(readers.user != NOBODY)[:LIST_READERS])
    if not len(readers):
        return {}, []
    time = int(np.quantile(readers.time, 0.5, method="higher"))
    audience, pool = Audience(log.users["user_id"][readers.user], time), features.pools.live_articles(time)
    picks = pl.concat(Recommender(scorer).tables(audience, LIST_LENGTH, Rules())) if len(pool) else pl.DataFrame()
    if picks.is_empty():
        return {}, []
    items = rows_of(picks["article_id"], log.items["article_id"], PADDING)
    titles = log.items.select(pl.coalesce(pl.col("title").replace("", None), "article_id", pl.lit(""))).to_series()
    picks = picks.with_columns(
        title=titles[items], reason=pl.col("reason").fill_null(""), traits=_traits(features, items)
    )
    by_reader = picks.partition_by("user_id", as_dict=True)

    figures = {
        "coverage": len(np.unique(items)) / len(pool),
        "novelty": novelty(features, items, time),
    }
    pairs = (
        pair for one in by_reader.values() for pair in itertools.combinations(map(set, one["traits"].to_list()), 2)
    )
    if distances := [1 - len(a & b) / len(a | b) for a, b in pairs if a and b]:
        figures["diversity"] = float(np.mean(distances))

    past = features.clock.past(log.target, audience.requests(features))
    examples = []
    for row in np.argsort(past.stop - past.start < _EXAMPLE_LENGTH, kind="stable")[:_EXAMPLES]:
        latest = past.timeline.item[past.start[row] : past.stop[row]][::-1][:_EXAMPLE_LENGTH]
        own = by_reader.get((person(audience.keys)[int(row)],), picks.clear()).head(_EXAMPLE_LENGTH)
        examples.append(Example(titles[latest.copy()].to_list(), own.select("title", "score", "reason").rows()))
    return figures, examples


def novelty(features: Features, items: np.ndarray, time: int) -> float:
    """The mean of -log2 of an article's share of the live articles' earlier reads, with one added to each."""
    clicks, pool = features.log.clicks, features.pools.live_articles(time)
    reads = np.bincount(clicks.item[clicks.time < time], minlength=len(features.log.items)) + 1
    return float(-np.log2(reads[items] / reads[pool].sum()).mean())


def channel_weights(scorer: Scorer, features: Features, readers: Requests) -> ChannelWeights | None:
    """Over requests with one candidate each. None if the model weighs no channels."""
    weights = scorer.channel_weights(readers)
    if not weights:
        return None
    quantiles = {
        name: np.quantile(one[one > 0], [0.05, 0.25, 0.5, 0.75, 0.95]).tolist()
        for name, one in weights.items()
        if one.any()
    }
    window, channels = features.window, features.schema.channels
    counts = np.stack([past.stop - past.start for past in (features.clock.past(c, readers, window) for c in channels)])
    # A reader who lacks the target channel, or has no other, would give a trend by the masking alone.
    mixed = np.flatnonzero((counts[0] > 0) & (counts[1:].sum(0) > 0))
    if len(mixed) < ENGAGEMENT_GROUPS or channels[0] not in weights:
        return ChannelWeights(quantiles, [])
    share, weight = counts[0, mixed] / counts[:, mixed].sum(0), weights[channels[0]][mixed]
    groups = np.array_split(np.argsort(share, kind="stable"), ENGAGEMENT_GROUPS)
    return ChannelWeights(quantiles, [(float(share[one].mean()), float(weight[one].mean())) for one in groups])


def _traits(features: Features, items: np.ndarray) -> pl.Series:
    """What two articles may share: their category, or in a log without categories their titles' words."""
    articles = features.log.items
    if articles["category"].drop_nulls().n_unique() > 1:
        return articles[items].select(pl.concat_list(pl.col("category").cast(pl.String)).list.drop_nulls()).to_series()
    return articles["title"][items].fill_null("").str.to_lowercase().str.extract_all(r"\w+")
