"""Refuses a table of shown articles whose label was not found, as each of its rows would pass for a click."""

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import FLAGS, Rows

_LABEL_NAMES = ("label", "labels", "target", "y", "response", "clicks")
_SAMPLE = 20_000  # rows


def suspects(rows: Rows) -> list[str]:
    """The unread columns that might be the label: all, if the rows look like lists."""
    lists = _lists(rows)
    if lists.is_duplicated().sum() > len(lists) / 2:
        return list(rows.unread)
    return [name for name in rows.unread if plain_name(name) in _LABEL_NAMES]


def check_unlabelled(rows: Rows, names: list[str]) -> None:
    """Stops if one of these columns is a flag with a label's name, or one that varies within lists."""
    for name in (name for name in names if name in rows):  # data.columns may have given a name another role
        values = rows.frame[name].head(_SAMPLE)
        if not (values.dtype.is_numeric() or values.dtype in (pl.String, pl.Boolean)):
            continue
        words = values.cast(pl.String).str.to_lowercase()
        flags = words.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean).alias("flag")
        if flags.count() < 0.9 * len(flags) or flags.all():
            continue
        lists = _lists(rows)
        varies = lists.with_columns(flags).select(pl.col("flag").n_unique().over(lists.columns) > 1).to_series()
        if plain_name(name) in _LABEL_NAMES or varies.sum() > len(flags) / 50:
            raise UserError(
                f"{rows.file} has no column 'clicked', so each row would be a click, but {name!r} looks like the "
                f"label of articles that were shown. If it is, set data.columns.clicked={name}; if every row is a "
                "click, set data.columns.clicked=none."
            )


def _lists(rows: Rows) -> pl.DataFrame:
    return rows.frame.select("user_id", "impression_id" if "impression_id" in rows else "timestamp").head(_SAMPLE)
