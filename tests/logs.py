"""Small logs made in memory, and datasets over them."""

import numpy as np
import polars as pl

from newsjax.common.batches.sampler import Sampler
from newsjax.common.batches.targets import Targets
from newsjax.common.features.encoding import fit_encoding
from newsjax.common.features.features import Features
from newsjax.common.features.offer import schema_of
from newsjax.common.features.schema import EmbeddingTable, Needs
from newsjax.common.log.build import build_log
from newsjax.common.log.clock import Clock
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY, HOUR, make_split
from newsjax.common.settings import default_config, with_settings
from newsjax.common.stages import EvalSettings, FeatureSettings, TargetSettings, TrainSettings
from newsjax.common.tabular.tables import Tables

START = 20_000 * DAY


def log_of(events, articles=None, **tables):
    """From rows of (user, article, time)."""
    events = (
        pl.DataFrame(events, ["user_id", "article_id", "timestamp"], orient="row")
        if isinstance(events, list)
        else events
    )
    if articles is None:
        articles = events.select(pl.col("article_id").drop_nulls().unique()).with_columns(
            title="about " + pl.col("article_id")
        )
    return build_log(Tables("tables", articles, events, **tables))


def random_events(seed, count=600, users=25, articles=80, days=10):
    """Articles come and go, and times are whole hours, so that many are equal."""
    rng = np.random.default_rng(seed)
    hours = rng.integers(days * 24, size=count)
    article = (hours * articles // (days * 24) + rng.integers(-12, 12, size=count)) % articles
    return pl.DataFrame(
        {
            "user_id": [f"u{user:02}" for user in rng.integers(users, size=count)],
            "article_id": [f"a{one:02}" for one in article],
            "timestamp": START + hours * HOUR,
        }
    )


def clock_of(log, feedback="live"):
    return Clock(log, make_split(log, None, None, feedback))


def targets_of(log, fields=("article.title",), unknown_rate=0.0, event_values=(), **changes):
    config = with_settings(default_config(""), {key.replace("__", "."): value for key, value in changes.items()})
    clock, schema = clock_of(log, config.data.feedback), schema_of(log, FeatureSettings.of(config))
    chosen = [schema[name] for name in fields]
    tables = {field.vocabulary: EmbeddingTable(4, unknown_rate=unknown_rate) for field in chosen if field.vocabulary}
    encoding = fit_encoding(log, clock.split, chosen, config.data.min_count, None)
    needs = Needs(tuple(fields), schema.channels, tables, event_values)
    return Targets(
        Features(clock, schema, needs, encoding, FeatureSettings.of(config)),
        TargetSettings.of(config),
        EvalSettings.of(config),
    )


def asking(user, time):
    user, time = np.broadcast_arrays(np.array(user, np.int32, ndmin=1), np.array(time, np.int64, ndmin=1))
    return Requests(user, time, np.zeros_like(user), {}, np.zeros(len(user) + 1, np.int64), np.zeros(0, np.int32))


def names(log, items):
    return log.items["article_id"].gather(np.asarray(items, np.int64).ravel()).drop_nulls().to_list()


def sampler_of(targets, **settings):
    return Sampler(targets, TrainSettings(**settings))
