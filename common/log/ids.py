"""From users' own ids to row numbers. An id is text; an integer stands for its digits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from newsjax.common.formats import urls

# Codes are looked up this many at a time, so that no second copy of the result is held.
_BLOCK = 1 << 20


def sorted_ids(columns: Iterable[pl.Series]) -> pl.Series:
    """The distinct ids of all `columns` as text, sorted, without null."""
    return _distinct(pl.concat(_distinct(column).cast(pl.String) for column in columns)).sort()


def rows_of(ids: pl.Series, keys: pl.Series, missing: int) -> np.ndarray:
    """The int32 row of each id in `keys` (String, distinct but for nulls), or `missing` if it is null or not there."""
    if ids.null_count() == len(ids):
        return np.full(len(ids), missing, np.int32)
    if len(ids) <= len(keys) // 8:
        # Scanning the keys is far cheaper than building a hash table of them.
        ids = ids.cast(pl.String)
        rows = keys.is_in(ids.drop_nulls().implode()).arg_true()
        return _join(ids, keys.gather(rows), rows, missing)
    if ids.dtype == pl.String:
        rows = keys.is_not_null().arg_true()
        return _join(ids, keys.drop_nulls(), rows, missing)
    # Only the distinct numbers or categories become text.
    distinct = _distinct(ids)
    found = rows_of(distinct.cast(pl.String), keys, missing)
    codes, known = ids.to_physical(), distinct.to_physical()
    if not known.cast(pl.Float64).is_between(0, 4 * len(ids)).all():  # too sparse for a table by code
        return _join(codes, known, pl.Series(found), missing)
    index = known.cast(pl.Int64).to_numpy()
    table = np.empty(index.max() + 1, np.int32)
    table[index] = found
    found, lookup = np.empty(len(ids), np.int32), pl.Series(table)
    for start in range(0, len(ids), _BLOCK):
        found[start : start + _BLOCK] = lookup.gather(codes.slice(start, _BLOCK)).fill_null(missing).to_numpy()
    return found


def article_rows(ids: pl.Series, items: pl.DataFrame, missing: int) -> np.ndarray:
    """`rows_of` in `Log.items`, where a URL finds its article in any of its spellings."""
    rows = rows_of(ids, items["article_id"], -1)
    unmatched = ids.filter(rows < 0).cast(pl.String)
    if len(pages := unmatched.filter(urls.is_url(unmatched)).unique()):
        listed = unmatched.replace_strict(pages, urls.listed_ids(pages, items), default=None)
        rows[rows < 0] = rows_of(listed, items["article_id"], -1)
    rows[rows < 0] = missing
    return rows


def _distinct(ids: pl.Series) -> pl.Series:
    return pl.LazyFrame({"id": ids}).unique().collect().to_series().drop_nulls()  # twice as fast as Series.unique


def _join(ids: pl.Series, keys: pl.Series, rows: pl.Series, missing: int) -> np.ndarray:
    table = pl.LazyFrame({"id": keys, "row": rows.cast(pl.Int32)})
    joined = pl.LazyFrame({"id": ids}).join(table, on="id", how="left", maintain_order="left")
    return joined.select(pl.col("row").fill_null(missing)).collect().to_series().to_numpy(writable=True)
