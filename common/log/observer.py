"""Hands a ledger the rows of later tables, in the users' own ids."""

import numpy as np
import polars as pl

from newsjax.common.log.columns import column, conformed, elements
from newsjax.common.log.ids import rows_of, sorted_ids
from newsjax.common.log.impressions import NO_IMPRESSIONS, build_impressions
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import taken
from newsjax.common.log.log import NOBODY, PADDING, PAGES
from newsjax.common.tabular.tables import Tables


def observe(ledger: Ledger, tables: Tables) -> None:
    """The ledger then holds what it would after a fresh read of the longer log, though under other row numbers.

    Events may be late or known already. Impressions may be late, but each must come once.
    """
    events, shown = tables.events, NO_IMPRESSIONS if tables.impressions is None else tables.impressions
    is_text = column(events, "article_id").is_null()
    texts, nameless = column(events, "text").filter(is_text), events["user_id"].is_null().to_numpy()
    named = [tables.articles["article_id"], column(events, "article_id"), elements(shown["candidates"])]
    items = _with_new(ledger.items, "article_id", ledger.items["article_id"], [*named, column(shown, "page")])
    items = _described(items, tables.articles)
    if len(texts):
        items = _with_new(items, "title", _texts(items), [texts])
    new_users = _unknown(ledger.user_ids, [events["user_id"], shown["user_id"]])
    user_ids = pl.concat([ledger.user_ids, new_users, new_users.clear(int(nameless.sum()))])

    user = rows_of(events["user_id"], user_ids, NOBODY)
    user[nameless] = np.arange(len(user_ids) - nameless.sum(), len(user_ids))  # each is a reader of its own
    item = rows_of(column(events, "article_id"), items["article_id"], PADDING)
    if len(texts):
        item[is_text.to_numpy()] = rows_of(texts, _texts(items), PADDING)
    seconds = column(events, "read_seconds", pl.Float32()).cast(pl.Float32).fill_nan(None).fill_null(0).to_numpy()
    entries = {"key": user, "time": events["timestamp"].cast(pl.Int64).to_numpy(), "item": item, "seconds": seconds}
    impressions = build_impressions(shown, user_ids, items["article_id"], {}) if len(shown) else None

    ledger.name(items, user_ids)
    channel = column(events, "channel").cast(pl.String).fill_null(ledger.log.target)
    for name in channel.unique().sort():
        ledger.observe(name, taken(entries, (channel == name).to_numpy()))
    if impressions:
        ledger.observe_impressions(impressions)
        pages = {"key": impressions.user, "time": impressions.time, "item": impressions.page}
        ledger.observe(PAGES, taken(pages, impressions.page != PADDING))


def _unknown(known: pl.Series, named: list[pl.Series]) -> pl.Series:
    ids = sorted_ids(named)
    return ids.filter(rows_of(ids, known, -1) < 0)


def _texts(items: pl.DataFrame) -> pl.Series:
    return items.select(pl.when(pl.col("article_id").is_null()).then("title")).to_series()


def _with_new(items: pl.DataFrame, name: str, known: pl.Series, named: list[pl.Series]) -> pl.DataFrame:
    """With a row, blank but for that column, for each value that is not known."""
    new = _unknown(known, named)
    return pl.concat([items, new.to_frame(name)], how="diagonal", rechunk=True) if len(new) else items


def _described(items: pl.DataFrame, articles: pl.DataFrame) -> pl.DataFrame:
    """Each id's last row of `articles` takes the place of its row."""
    if not len(articles):
        return items
    source = np.arange(len(items))
    rows = rows_of(articles["article_id"], items["article_id"], PADDING)
    np.maximum.at(source, rows, len(items) + np.arange(len(articles)))
    return pl.concat([items, conformed(articles, items.schema)])[source]
