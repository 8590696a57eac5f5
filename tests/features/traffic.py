"""A small, busy site for the signals' tests."""

from dataclasses import replace

import numpy as np
import polars as pl

from newsjax.common.features.offer import schema_of
from newsjax.common.features.schema import Field
from newsjax.common.features.signals.catalogue import catalogue, names_of
from newsjax.common.features.signals.signals import Signals
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import RESERVED
from newsjax.common.log.marks import marks_of
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY, HOUR, MINUTE, NEVER, Split
from newsjax.common.stages import FeatureSettings
from tests.logs import START, log_of, random_events

ARTICLES, USERS, NOW = 40, 30, START + 6 * DAY + 5 * HOUR
IDS = pl.Series("article_id", [f"a{one:02}" for one in range(ARTICLES)])
CATALOGUE = pl.DataFrame(IDS).with_columns(
    title=pl.lit(""), category=IDS.str.tail(1), published_at=START + np.arange(ARTICLES) * 6 * HOUR
)
READERS = pl.DataFrame({"user_id": [f"u{one:02}" for one in range(USERS)]})
REGIONS, FIELDS = pl.Series("context.region", ["north", "south", "west", None]), {"context.region": "univalent"}
MARKS = marks_of(REGIONS[np.arange(USERS) % len(REGIONS)].to_frame(), FIELDS)
VECTORS = np.vstack([np.zeros((RESERVED, 6)), np.random.default_rng(0).normal(size=(ARTICLES, 6)) / 3]).astype("f4")


class FixedVectors:
    def spaces_of(self, _, user):
        return np.zeros(len(user), int)

    def rows(self, items, _):
        return items

    take = VECTORS.take


def traffic(seed):
    """Reads, likes and impressions with pages, with many ties in time. Lists grow longer than a meeting's reach."""
    rng, sizes = np.random.default_rng(seed + 50), {"users": USERS, "articles": ARTICLES}
    events = random_events(seed, 2400, **sizes).with_columns(channel=rng.choice(["news", "news", "like"], 2400))
    hurried = pl.int_range(pl.len()) % 2 == 0  # in visits of an hour, once in two days
    time = pl.col("timestamp")
    visit = time - (time - START) % (2 * DAY) + (time - START) // HOUR % 6 * 10 * MINUTE
    events = events.with_columns(timestamp=pl.when(hurried).then(visit).otherwise(time))
    region = (time // HOUR + pl.col("user_id").str.tail(2).cast(int)) % len(REGIONS)
    events = events.with_columns(pl.lit(REGIONS).gather(region).alias("context.region"))
    shown = random_events(seed + 100, 400, **sizes).rename({"article_id": "page"}).with_row_index("impression_id")
    candidates = [IDS.gather(rng.choice(ARTICLES, size, replace=False)).to_list() for size in rng.integers(2, 7, 400)]
    number, none = pl.col("impression_id"), pl.Series([[False] * len(one) for one in candidates])
    return events, shown.with_columns(
        pl.when(number % 2 == 0).then("page"),
        candidates=pl.Series(candidates),
        clicked=pl.when(number % 5 > 0).then(none),
    )


def clock_on(events, shown, period=0, articles=CATALOGUE, users=READERS):
    log = log_of(events, articles, impressions=shown, users=users, fields=FIELDS)
    return Clock(log, Split(NEVER, NEVER, False, False, START, period))


def signals_on(clock, groups=None):
    """Of these groups, or else all that have a name."""
    schema = schema_of(clock.log, FeatureSettings())
    schema = replace(schema, fields=(*schema.fields, Field("article.vector", "continuous", 6)), exposures=True)
    names = names_of(schema, groups) if groups else list(catalogue(schema))
    return Signals(clock, schema, names, lambda _: FixedVectors())


def everything(time=NOW):
    """Each reader, offered every article."""
    user, item = np.arange(1, USERS + 1, dtype=np.int32), np.arange(RESERVED, RESERVED + ARTICLES, dtype=np.int32)
    asking = user, np.full(USERS, time), user % 2 * 7, {}
    return Requests(*asking, np.arange(USERS + 1) * ARTICLES, np.tile(item, USERS), marks=MARKS)
