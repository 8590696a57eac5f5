"""What a log holds, in figures. The first are the rows of Table 1 in the DAN paper."""

import numpy as np
import polars as pl

from newsjax.common.features.tokens import words
from newsjax.common.log.columns import elements
from newsjax.common.log.log import RESERVED, Log
from newsjax.common.log.people import person
from newsjax.common.tabular.tables import UNTIMED

# Order-only times lie just above UNTIMED, and real ones nowhere near it.
_EARLIEST = UNTIMED // 2


def statistics(log: Log) -> dict[str, int | float | str]:
    """By names fit to print. `events` are the target channel's; averages are over the articles with any attribute."""
    articles = log.items[RESERVED : log.articles_end]
    described = articles.filter(pl.any_horizontal(pl.exclude("article_id").is_not_null()))

    def average(lists: pl.Expr) -> float:
        return round(described.select(lists.list.len().fill_null(0).mean()).item() or 0.0, 2)

    figures: dict[str, int | float | str] = {"format": log.format}
    if log.synthetic:
        figures["data"] = "synthetic"
    figures |= {
        "users": person(log.users["user_id"]).drop_nulls().n_unique(),
        "news": len(articles),
        "events": len(log.clicks.item),
        "entities": elements(articles["entities"]).drop_nulls().n_unique(),
        "entity types": elements(articles["entity_types"]).drop_nulls().n_unique(),
        "average words per title": average(words(pl.col("title"))),
        "average entities per news": average(pl.col("entities").list.drop_nulls()),
        "average entity types per news": average(pl.col("entity_types").list.drop_nulls().list.unique()),
    }
    figures |= {f"events in {name}": len(timeline.item) for name, timeline in log.channels.items()}
    shown = log.impressions
    figures["impressions"] = len(shown.user)
    if len(shown.user):
        figures["unlabelled impressions"] = int((~shown.labelled).sum())
        figures["average candidates per impression"] = round(len(shown.item) / len(shown.user), 2)
    return figures | _time_span(log) | dict(log.counts)


def _time_span(log: Log) -> dict[str, int | float | str]:
    times = [timeline.time for timeline in log.channels.values()]
    span: dict[str, int | float | str] = {}
    if untimed := sum(int((time < _EARLIEST).sum()) for time in times):
        span["events without a time"] = untimed
    real = np.concatenate([time[time >= _EARLIEST] for time in (*times, log.impressions.time)])
    if not len(real):
        return span | {"time span": "none"}
    first, last = np.datetime_as_string(np.array([real.min(), real.max()], "datetime64[ms]"), "s", "UTC")
    return span | {"time span": f"{first} to {last}", "days": round(int(np.ptp(real)) / 86_400_000, 2)}
