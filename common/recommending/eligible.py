"""The live articles that an editor's rules allow."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.features.features import Features
from newsjax.common.log.addresses import find_articles
from newsjax.common.log.ids import article_rows
from newsjax.common.log.log import PADDING
from newsjax.common.log.splits import NEVER, is_timed
from newsjax.common.recommending.rules import Rules
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import items_of
from newsjax.common.tabular.times import format_time, now

Further = Callable[[str], pl.DataFrame | None]  # see `FurtherColumns`

# Exports spell a flag in many ways, and a paywall must hold under all.
_FLAGS = {**dict.fromkeys(("true", "t", "yes", "y"), "1"), **dict.fromkeys(("false", "f", "no", "n"), "0")}


class Eligible:
    def __init__(self, features: Features, further: Further, renamed: Mapping[str, str]) -> None:
        """`renamed` is data.columns. A rule may use the site's name for a column, or ours."""
        self._ours = {plain_name(one): ours for ours, theirs in renamed.items() for one in theirs.split(",")}
        self._features, self._further = features, further
        self._clock, self._ledger = features.clock, features.clock.ledger

    def live(self, time: int) -> np.ndarray:
        pool = self._features.pools.live_articles(time)
        if not len(pool):
            first, end = map(format_time, self._clock.span)
            raise UserError(
                f"No article was published, shown or read in the {self._features.settings.live_days:g} days before "
                f"{format_time(time)}. The log runs from {first} to {end}: move --at, or give a newer --data."
            )
        return pool

    def among(self, pool: np.ndarray, rules: Rules, time: int) -> np.ndarray:
        if is_timed(np.array(time)):
            # A preview makes an article live, and a site's fast clock moves `time`. Neither may break an embargo.
            published = self._clock.published[pool]
            pool = pool[(published < min(time, now() + 1)) | (published == NEVER)]
        if rules.exclude:
            pool = pool[~np.isin(pool, find_articles(self._ledger, rules.exclude, PADDING))]
        for column, values in rules.only.items():
            pool = pool[self._having(column, values)[pool]]
        for column, values in rules.without.items():
            pool = pool[~self._having(column, values)[pool]]
        if rules.max_age is not None:
            if not self._clock.span[1] or not is_timed(np.array(time)):
                raise UserError("max_age needs times, and this log has none.")
            born = np.minimum(self._clock.published[pool], self._clock.first_known[pool] - 1)
            pool = pool[born >= time - rules.max_age]
        return pool

    def _having(self, column: str, values: Sequence[str]) -> np.ndarray:
        """For each item, whether any of its values there is one of these."""
        rows_by_value = self._ledger.of_items((Eligible, plain_name(column)), lambda: self._index(column))
        found = np.zeros(len(self._ledger.items), bool)
        for value in values:
            found[rows_by_value.get(_plain(value), [])] = True
        return found

    def _index(self, column: str) -> dict[str, list[int]]:
        table = self._column(column)
        table = table.explode("value") if table["value"].dtype == pl.List else table
        index: dict[str, list[int]] = {}
        for value, rows in table.drop_nulls().group_by(pl.col("value").cast(pl.String)).agg("row").iter_rows():
            for one in {value, *items_of(value)}:  # a list may be written in any column
                index.setdefault(_plain(one), []).extend(rows)
        return index

    def _column(self, column: str) -> pl.DataFrame:
        """row and value."""
        items, wanted = self._ledger.items, plain_name(self._ours.get(plain_name(column), column))
        for name in items.columns:
            if plain_name(name.removeprefix("article.")) == wanted and items[name].count():
                return items.select(value=name).with_row_index("row")
        if (table := self._further(column)) is None:
            raise UserError(f"A rule names the column `{column}`, which the articles table lacks.")
        rows = article_rows(table["article_id"], items, PADDING)
        return table.select("value", row=pl.Series(rows)).unique("row", keep="last")


def _plain(value: str) -> str:
    text = unicodedata.normalize("NFC", value).strip().casefold().removesuffix(".0")
    return _FLAGS.get(text, text)
