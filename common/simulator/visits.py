"""The news channel: sessions, the impressions in them, and clicks.

Each shown article is clicked independently, with probability sigmoid(logit), where

    logit = BASE + lasting interest + mood + LOCAL * (it is about where the reader is) + appeal
            - STALENESS * age / lifetime - POSITION_BIAS[device] * ln(1 + position).

Pages favour fresh articles and are shuffled: neither what is shown nor where follows a reader's tastes.
"""

import numpy as np
import polars as pl

from newsjax.common.simulator import days, lexicon
from newsjax.common.simulator.newsroom import IN_PRINT, Articles
from newsjax.common.simulator.population import Population

FEWEST_SHOWN, MOST_SHOWN = 8, 15
BASE, LOCAL, STALENESS = -2.38, 0.7, 0.3
POSITION_BIAS = {"desktop": 0.25, "tablet": 0.35, "phone": 0.45}
# A click lifts the mood for its category, again for its beat, and again for its organisation. It fades with each later
# click, and with time.
MOOD_LIFT, MOOD_KEPT, MOOD_SECONDS = 0.35, 0.6, 2 * days.DAY


def simulate(rng: np.random.Generator, articles: Articles, audience: Population) -> pl.DataFrame:
    """An event for each article shown, with its true click probability as `truth`."""
    plan = _plan(rng, audience)
    site = _Site(rng, articles, audience)
    # A reader's impressions depend on their earlier ones, so everyone's first is played at once, then their second.
    shown = pl.concat([site.serve(turn) for turn in plan.partition_by("turn", maintain_order=True)])
    shown = shown.sort("time", "reader", "position")
    return shown.select(
        user_id=audience.table["user_id"].gather(shown["reader"]),
        timestamp=days.dates(shown["time"].to_numpy()),
        channel=pl.lit("news"),
        article_id=articles.table["article_id"].gather(shown["article"]),
        session_id=pl.format("S{}", pl.col("session") + 1),
        impression_id=pl.format("I{}", (pl.col("position") == 0).cum_sum()),
        position="position",
        clicked=pl.col("clicked").cast(pl.Int8),
        read_seconds=pl.when("clicked").then("read_seconds"),
        device=pl.Series(list(POSITION_BIAS)).gather(shown["device"]),
        location=pl.Series(lexicon.PLACES).gather(shown["place"]),
        truth="truth",
    )


def _plan(rng: np.random.Generator, audience: Population) -> pl.DataFrame:
    """A row an impression: its session's start and context, and its `turn` among its reader's. In order of turn."""
    size = len(audience.home)
    sessions = 1 + rng.poisson(np.minimum(rng.lognormal(1.3, 1.0, size), 40) * (1 - audience.joined))
    reader = np.repeat(np.arange(size), sessions)
    start = days.moments(rng.uniform(audience.joined[reader], 1))

    def mostly(usual: np.ndarray, choices: int) -> np.ndarray:
        return np.where(rng.random(len(reader)) < 0.8, usual[reader], rng.integers(choices, size=len(reader)))

    device = mostly(rng.integers(len(POSITION_BIAS), size=size), len(POSITION_BIAS))
    place = mostly(audience.home, len(lexicon.PLACES))
    table = pl.DataFrame({"reader": reader, "start": start, "device": device, "place": place})
    table = table.sort("reader", "start", maintain_order=True).with_row_index("session")
    table = table[np.repeat(np.arange(len(table)), 1 + rng.poisson(0.8, len(table)))]
    return table.with_columns(turn=pl.int_range(pl.len()).over("reader")).sort("turn", "reader")


class _Site:
    """Serves impressions, and remembers what each reader has done."""

    def __init__(self, rng: np.random.Generator, articles: Articles, audience: Population) -> None:
        self.rng, self.articles, self.audience = rng, articles, audience
        size, organisations = audience.leaning.shape
        self.read = np.zeros((size, len(articles.published)), bool)
        self.mood = np.zeros((size, organisations), np.float32)
        self.busy_until = np.zeros(size, np.int64)
        levels = np.stack([lexicon.CATEGORY_OF, lexicon.BEAT_OF, np.arange(organisations)])
        self.lift = MOOD_LIFT * (levels[:, :, None] == levels[:, None, :]).sum(axis=0, dtype=np.float32)

    def serve(self, turn: pl.DataFrame) -> pl.DataFrame:
        """Plays one impression for each of these readers, and gives a row for each article shown."""
        articles = self.articles
        reader, start, device, place = (turn[name].to_numpy() for name in ("reader", "start", "device", "place"))
        time = np.maximum(start, self.busy_until[reader])
        self.mood[reader] *= np.exp((self.busy_until[reader] - time) / MOOD_SECONDS)[:, None]

        row, position, article = self._pages(reader, time)
        liking = (self.audience.interest(reader, time) + self.mood[reader])[row, articles.organisation[article]]
        logit = (
            BASE
            + liking
            + LOCAL * (articles.place[article] == place[row])
            + articles.appeal[article]
            - STALENESS * self._age(article, time[row])
            - np.array(list(POSITION_BIAS.values()))[device[row]] * np.log1p(position)
        )
        truth = 1 / (1 + np.exp(-logit))
        clicked = self.rng.random(len(row)) < truth
        seconds = np.clip(self.rng.lognormal(3.5 + 0.2 * liking, 0.6), 2, 600).astype(np.int64)

        self.read[reader[row[clicked]], article[clicked]] = True
        for slot in range(MOST_SHOWN):
            click = clicked & (position == slot)
            who = reader[row[click]]
            self.mood[who] = MOOD_KEPT * self.mood[who] + self.lift[articles.organisation[article[click]]]
        reading = np.bincount(row, seconds * clicked).astype(np.int64)
        self.busy_until[reader] = time + reading + self.rng.integers(5, 60, len(reader))
        return turn[row].with_columns(
            time=time[row], position=position, article=article, clicked=clicked, read_seconds=seconds, truth=truth
        )

    def _pages(self, reader: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, position and article of each slot on these readers' pages."""
        pool = self.articles.published.searchsorted(time)[:, None] - 1 - np.arange(IN_PRINT)
        # The least of age + Gumbel noise are a draw without replacement, with weights exp(-age).
        wait = self._age(pool, time[:, None]) + np.log(self.rng.standard_exponential(pool.shape))
        wait[self.read[reader[:, None], pool]] = np.inf
        # Sorted, because the order that argpartition leaves depends on the processor.
        drawn = np.sort(np.take_along_axis(pool, np.argpartition(wait, MOST_SHOWN)[:, :MOST_SHOWN], axis=1))
        lengths = self.rng.integers(FEWEST_SHOWN, MOST_SHOWN + 1, len(reader))
        row, position = np.nonzero(np.arange(MOST_SHOWN) < lengths[:, None])
        return row, position, self.rng.permuted(drawn, axis=1)[row, position]

    def _age(self, article: np.ndarray, time: np.ndarray) -> np.ndarray:
        """In lifetimes."""
        return (time - self.articles.published[article]) / self.articles.lifetime[article]
