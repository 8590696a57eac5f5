"""Visitors who are not signed in, under the many names that exports give them."""

import polars as pl

from newsjax.common.tabular.rows import Rows, in_any_case
from newsjax.common.tabular.tables import ANONYMOUS

_NAMES = in_any_case("anonymous", "anon", "guest", "unknown", "-1", "00000000-0000-0000-0000-000000000000")
_LEAST_ZEROS = 20


def user_ids(rows: Rows) -> pl.Series:
    """Null for an anonymous visitor."""
    ids = rows.ids("user_id", required=False, blanks=_NAMES)
    return ids.replace(-1, None) if ids.dtype.is_signed_integer() else ids


def zero_is_everyone(users: pl.Series) -> bool:
    """Some systems number their readers from 0, and others write 0 for every visitor who is not signed in."""
    zero = (users == (0 if users.dtype.is_integer() else "0")).fill_null(False)
    if zero.sum() < _LEAST_ZEROS:
        return False
    busiest = users.filter(~zero).drop_nulls().value_counts()["count"].to_numpy().max(initial=0)
    return bool(zero.sum() > 3 * busiest)


def with_stand_ins(rows: pl.DataFrame) -> pl.DataFrame:
    """An anonymous row's session, if it has one, becomes its user."""
    if "session_id" not in rows or not rows["user_id"].has_nulls():
        return rows
    stand_in = ANONYMOUS + pl.col("session_id").cast(pl.String)
    return rows.with_columns(pl.col("user_id").cast(pl.String).fill_null(stand_in).cast(pl.Categorical))
