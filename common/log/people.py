"""People, and their keys in `Log.users`. MIND gives one person several histories, each under its own key."""

from typing import TypeVar

import numpy as np
import polars as pl

from newsjax.common.log.log import Log
from newsjax.common.tabular.tables import ALIAS, ANONYMOUS

Keys = TypeVar("Keys", pl.Series, pl.Expr)


def reader_keys(log: Log, user: str | None = None) -> pl.Series:
    """The key of one person (none if unknown), or of everyone. Of several published histories, the last in use."""
    keys = log.users["user_id"]
    first, stop = keys.null_count(), len(keys)
    if user is not None:
        first, stop = first + keys[first:].search_sorted(pl.Series([user, user + chr(ord(ALIAS) + 1)]), "left")
    rows = np.arange(first, stop)
    last = log.clicks.time[log.clicks.offsets[rows + 1] - 1]
    people = pl.DataFrame({"key": keys[first:stop], "last": last}).with_columns(person=person(keys[first:stop]))
    people = people.filter(~is_anonymous(pl.col("key"))) if user is None else people.filter(person=user)
    return people.sort("person", "last", "key").unique("person", keep="last", maintain_order=True)["key"]


def is_anonymous(keys: Keys) -> Keys:
    return keys.str.starts_with(ANONYMOUS).fill_null(True)


def person(keys: Keys) -> Keys:
    return keys.str.splitn(ALIAS, 2).struct.field("field_0")
