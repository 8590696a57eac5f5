"""The words for each kind of reason. Each function gives a text for every pick, or null."""

import numpy as np
import polars as pl

from newsjax.common.features.tokens import words
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import PAGES, SHOWN, Log
from newsjax.common.log.splits import DAY, HOUR, MINUTE
from newsjax.common.log.tallies import count_events
from newsjax.common.tabular.times import format_time

NO_CAUSE = "no single cause"
_WINDOWS = {"10 minutes": 10 * MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_TELLING_WORD = 5  # letters
_TELLING_CATEGORIES = 5  # among fewer, sharing one says little
_ENOUGH = 5  # events, for a window to be the one that is named


def events(clock: Clock, channel: str, item: np.ndarray, time: np.ndarray) -> pl.Series:
    """As in `read 412 times in the last hour`: the shortest window with enough events, or else with all of them."""
    counts = np.column_stack([count_events(clock, channel, item, time, window) for window in _WINDOWS.values()])
    chosen = (counts >= np.minimum(counts[:, -1:], _ENOUGH)).argmax(1)
    table = pl.DataFrame({"n": counts[np.arange(len(item)), chosen], "window": pl.Series(list(_WINDOWS))[chosen]})
    verbs = {SHOWN: "shown", PAGES: "opened", clock.log.target: "read"}
    once = pl.col("n") == 1
    if channel in verbs:
        what = pl.lit(f"{verbs[channel]} ") + pl.when(once).then(pl.lit("once")).otherwise(pl.format("{} times", "n"))
    else:
        what = pl.format("{} {} event{}", "n", pl.lit(channel), pl.when(once).then(pl.lit("")).otherwise(pl.lit("s")))
    horizon = int(clock.horizon(channel, time[:1])[0])
    if horizon == time[0]:
        when = pl.format(" in the last {}", "window")
    else:
        when = pl.format(" in the {} before {}", "window", pl.lit(format_time(horizon)))
    return table.select(pl.when(pl.col("n") > 0).then(what + when)).to_series()


def age(clock: Clock, item: np.ndarray, time: np.ndarray) -> pl.Series:
    """As in `published 3 hours ago`."""
    published = clock.published[item]
    dated = published < time
    elapsed = time - np.where(dated, published, clock.first_known[item] - 1)
    unit = (elapsed >= HOUR).astype(int) + (elapsed >= 2 * DAY)
    number = np.maximum(elapsed // np.array([MINUTE, HOUR, DAY])[unit], 1)
    text = pl.format(
        "{} {} {}{} ago",
        pl.Series(np.where(dated, "published", "first seen")),
        pl.Series(number),
        pl.Series(["minute", "hour", "day"])[unit],
        pl.Series(np.where(number == 1, "", "s")),
    )
    return pl.select(pl.when(pl.Series(elapsed > 0)).then(text)).to_series()


def read(log: Log, item: np.ndarray, pick: np.ndarray, *, together: np.ndarray, by_text: np.ndarray) -> pl.Series:
    """Names the reader's `item`. It is called like the pick only if an editor could see why, or text vectors say so."""
    traits = [pl.col(name).fill_null([]) for name in ("topics", "entities")]
    traits.append(words(pl.col("title")).list.filter(pl.element().str.len_chars() >= _TELLING_WORD).fill_null([]))
    if log.items["category"].n_unique() >= _TELLING_CATEGORIES:
        traits.append(pl.concat_list(pl.col("category")).list.drop_nulls())
    own, theirs = (log.items[one].select(pl.concat_list(traits)).to_series() for one in (item, pick))
    alike = by_text | (own.list.set_intersection(theirs).list.len() > 0).to_numpy()
    link = pl.Series(np.select([together, alike], ["read with", "like"], "after reading"))
    name = pl.coalesce(pl.col("title").replace("", None), "article_id")
    return log.items.select("article_id", "title")[item].select(pl.format('{} "{}"', link, name)).to_series()
