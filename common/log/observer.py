"""Hands a ledger the rows of later tables, in the users' own ids."""

import numpy as np
import polars as pl

from newsjax.common.log.admission import check_keys, check_target, split_by_channel
from newsjax.common.log.columns import column, conformed, elements
from newsjax.common.log.ids import rows_of, sorted_ids
from newsjax.common.log.impressions import NO_IMPRESSIONS, build_impressions
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries, taken
from newsjax.common.log.log import NOBODY, PADDING, PAGES
from newsjax.common.log.marks import marks_of
from newsjax.common.tabular.tables import Tables


def observe(ledger: Ledger, tables: Tables) -> None:
    """The ledger then holds what it would after a fresh read of the longer log, though under other row numbers.

    Events may be late, or known already, in which case they keep their first context. Impressions may be late, but
    each must come once. If a row is refused, the ledger stays as it was.
    """
    events, shown = tables.events, NO_IMPRESSIONS if tables.impressions is None else tables.impressions
    check_keys(events, shown)
    by_channel = split_by_channel(events, ledger.log.target)
    check_target(by_channel, ledger.log.target)

    named = [tables.articles["article_id"], column(events, "article_id"), elements(shown["candidates"])]
    items = _with_new(ledger.items, "article_id", ledger.items["article_id"], [*named, column(shown, "page")])
    items = _described(items, tables.articles.drop_nulls("article_id"))
    if len(texts := column(events, "text").filter(column(events, "article_id").is_null())):
        items = _with_new(items, "title", _texts(items), [texts])
    user_ids, nameless = ledger.user_ids, events["user_id"].null_count()
    new_users = _unknown(user_ids, [events["user_id"], shown["user_id"]])
    if len(new_users) or nameless:
        user_ids = pl.concat([user_ids, new_users, new_users.clear(nameless)], rechunk=True)

    entries, first_nameless = {}, len(user_ids) - nameless
    for name, rows in by_channel.items():
        entries[name] = _entries(rows, items, user_ids, first_nameless) | marks_of(rows, ledger.marked)
        first_nameless += rows["user_id"].null_count()
    impressions = build_impressions(shown, user_ids, items["article_id"], {}) if len(shown) else None

    ledger.name(items, user_ids)
    for name, some in entries.items():
        ledger.observe(name, some)
    if impressions:
        ledger.observe_impressions(impressions)
        pages = {"key": impressions.user, "time": impressions.time, "item": impressions.page}
        ledger.observe(PAGES, taken(pages, impressions.page != PADDING))


def _entries(events: pl.DataFrame, items: pl.DataFrame, user_ids: pl.Series, first_nameless: int) -> Entries:
    """An event without a user gets a reader of its own."""
    user = rows_of(events["user_id"], user_ids, NOBODY)
    user[user == NOBODY] = first_nameless + np.arange(events["user_id"].null_count())
    item = rows_of(column(events, "article_id"), items["article_id"], PADDING)
    if (is_text := item == PADDING).any():
        item[is_text] = rows_of(column(events, "text").filter(is_text), _texts(items), PADDING)
    seconds = column(events, "read_seconds", pl.Float32()).cast(pl.Float32).fill_nan(None).fill_null(0).to_numpy()
    return {"key": user, "time": events["timestamp"].cast(pl.Int64).to_numpy(), "item": item, "seconds": seconds}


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
