"""Hands a ledger the rows of later tables, in the users' own ids."""

import numpy as np
import polars as pl

from newsjax.common.log.admission import check_keys, check_target, split_by_channel
from newsjax.common.log.columns import column, conformed, elements
from newsjax.common.log.impressions import NO_IMPRESSIONS, build_impressions
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries, taken
from newsjax.common.log.log import NOBODY, PADDING, PAGES
from newsjax.common.log.marks import marks_of
from newsjax.common.tabular.tables import Tables


def observe(ledger: Ledger, tables: Tables) -> None:
    """The ledger then holds what it would after a fresh read of the longer log, though under other row numbers.

    Events may be late, or known already, in which case they keep their first context. Impressions may be late, but
    each must come once. If a row is refused, nothing has been counted.
    """
    events, shown = tables.events, NO_IMPRESSIONS if tables.impressions is None else tables.impressions
    check_keys(events, shown)
    by_channel = split_by_channel(events, ledger.log.target)
    check_target(by_channel, ledger.log.target)

    articles, users = _listed(column(events, "article_id")), _listed(events["user_id"])
    texts = [text for text, article in zip(_listed(column(events, "text")), articles, strict=True) if article is None]
    if len(shown):
        articles += _listed(elements(shown["candidates"])) + _listed(column(shown, "page"))
        users += _listed(shown["user_id"])
    nameless = events["user_id"].null_count()
    ledger.add_items(articles + _listed(tables.articles["article_id"]), texts)
    ledger.add_readers(users, nameless)
    impressions = build_impressions(shown, ledger.user_ids, ledger.items["article_id"], {}) if len(shown) else None

    if tables.articles["article_id"].count():
        ledger.describe(conformed(tables.articles.drop_nulls("article_id"), ledger.items.schema))
    first_nameless = len(ledger.user_ids) - nameless
    for name, rows in by_channel.items():
        ledger.observe(name, _entries(ledger, rows, first_nameless) | marks_of(rows, ledger.marked))
        first_nameless += rows["user_id"].null_count()
    if impressions:
        ledger.observe_impressions(impressions)
        pages = {"key": impressions.user, "time": impressions.time, "item": impressions.page}
        ledger.observe(PAGES, taken(pages, impressions.page != PADDING))


def _entries(ledger: Ledger, events: pl.DataFrame, first_nameless: int) -> Entries:
    """An event without a user gets a reader of its own."""
    user = ledger.readers.rows(_listed(events["user_id"]), NOBODY)
    user[user == NOBODY] = first_nameless + np.arange(events["user_id"].null_count())
    item = ledger.item_rows(_listed(column(events, "article_id")), _listed(column(events, "text")))
    seconds = np.nan_to_num(column(events, "read_seconds", pl.Float32()).cast(pl.Float32).to_numpy())
    return {"key": user, "time": events["timestamp"].cast(pl.Int64).to_numpy(), "item": item, "seconds": seconds}


def _listed(ids: pl.Series) -> list[str | None]:
    return ids.cast(pl.String).to_list()
