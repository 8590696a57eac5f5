"""Visitors who are not signed in, under the many names that exports give them."""

import re

import polars as pl

from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.tables import ANONYMOUS

_WORDS = "anonymous|anon|guest|unknown|unidentified|not.?set|not.?logged.?in|null|none|undefined"
_NOBODY = rf"(?i)^([(\[<]?({_WORDS})([ _-]?(user|visitor))?[)\]>]?|-1|0{{8}}(-0{{4}}){{3}}-0{{12}})$"
_ONE_NOBODY = re.compile(_NOBODY)
_LEAST_ZEROS = 20


def is_nobody(ids: pl.Series) -> pl.Series:
    """Whether each id is a placeholder, such as `(anonymous)`, `Guest User` or -1."""
    found = ids.cast(pl.Int128) == -1 if ids.dtype.is_integer() else ids.cast(pl.String).str.contains(_NOBODY)
    return found.fill_null(False)


def means_nobody(name: str) -> bool:
    """`is_nobody` for one id."""
    return bool(_ONE_NOBODY.match(name))


def is_no_session(name: str | None) -> bool:
    """Whether `with_stand_ins` passes it over."""
    return name is None or name == "0" or means_nobody(name)


def user_ids(rows: Rows) -> pl.Series:
    """Null for an anonymous visitor."""
    ids = rows.ids("user_id", required=False)
    return pl.select(pl.when(~is_nobody(ids)).then(ids)).to_series()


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
    session = rows["session_id"].cast(pl.String)
    # A placeholder would make one reader of all who have no session.
    stand_in = pl.when(~is_nobody(session) & (session != "0")).then(ANONYMOUS + session)
    return rows.with_columns(pl.col("user_id").cast(pl.String).fill_null(stand_in).cast(pl.Categorical))
