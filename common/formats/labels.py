"""Guards against a table of shown articles whose label was not found, as each of its rows would pass for a click."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import FLAGS, Rows

# The column of events that holds the impression ids of files without a label, until `check_lists` has seen them.
UNLABELLED = "_unlabelled"
_SURE_NAMES = ("label", "labels")
_LABEL_NAMES = (*_SURE_NAMES, "target", "y", "response", "click", "clicks")
_FLAGS = FLAGS | dict.fromkeys(("", "-1", "-1.0", "view"), False)
_SAMPLE = 20_000  # rows
_HOUR = 3_600_000
_IF_CLICKS = "if every row is a click, set data.columns.clicked=none."


def is_other_click(rows: Rows) -> bool:
    """Whether a column `click` was taken for the label, but says something else, such as what was clicked."""
    if plain_name(rows.headers.get("clicked", "")) != "click" or "clicked" in rows.options.columns:
        return False
    if rows.frame["clicked"].dtype.is_nested():
        return True
    words = rows.optional("clicked").drop_nulls().str.to_lowercase()
    return words.is_in(list(FLAGS)).sum() < len(words) / 2


def suspects(rows: Rows) -> list[str]:
    """The unread columns that might be the label: all, if the rows look like lists."""
    if _in_lists(rows):
        return list(rows.unread)
    return [name for name in rows.unread if plain_name(name) in _LABEL_NAMES]


def doubts(rows: Rows, names: list[str]) -> Iterator[str]:
    """A line for each of these columns that could be the label. Stops at one that very likely is."""
    lists = _lists(rows)
    sure_lists = _in_lists(rows) and ("impression_id" in lists or _has_clock(rows))
    for name in (name for name in names if name in rows):  # data.columns may have given a name another role
        if rows.frame[name].dtype.is_nested() or rows.frame[name].dtype in (pl.Binary, pl.Duration):
            continue
        words = rows.optional(name).head(_SAMPLE).str.to_lowercase().fill_null("")
        flags = words.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        is_flag = flags.count() >= 0.9 * len(flags) and not flags.all() and (words != "").any()
        # A label may be any two words, or be filled in for the clicks alone, as their time is.
        sides = flags if is_flag else words if words.n_unique() == 2 else words == ""
        mixed = lists.with_columns(side=sides).select(pl.col("side").n_unique().over(lists.columns) > 1).to_series()
        varies = mixed.sum() > len(words) / 50 and (sure_lists or is_flag)
        named = plain_name(name) in _LABEL_NAMES
        if is_flag and ((varies and (sure_lists or named)) or plain_name(name) in _SURE_NAMES):
            raise UserError(
                f"{rows.file} has no column 'clicked', so each row would be a click, but {name!r} looks like the "
                f"label of articles that were shown. If it is, write it as 1 and 0, and set "
                f"data.columns.clicked={name}; {_IF_CLICKS}"
            )
        if varies or (named and sides.n_unique() == 2):
            yield (
                f"Every event is read as a click. If the column `{name}` tells clicks from articles that were only "
                f"shown, set data.columns.clicked={name}; {_IF_CLICKS}"
            )


def check_lists(events: pl.DataFrame, source: Path, target_channel: str) -> None:
    """Stops if most rows that have an impression id and no label share it with another article."""
    if UNLABELLED not in events:
        return
    if "channel" in events:
        events = events.filter(pl.col("channel") == target_channel)
    # The hour keeps apart ids that start again each day. Some exports write 0 or -1 for no impression.
    named = events.filter(~pl.col(UNLABELLED).is_in(["0", "-1"]))
    sizes = named.select(pl.col("article_id").n_unique().over("user_id", UNLABELLED, pl.col("timestamp") // _HOUR))
    if (sizes["article_id"] > 1).sum() > len(named) / 2:
        raise UserError(
            f"The rows of {source} form lists under impression_id, but no column 'clicked' says which were clicked. "
            f"Write the label as 1 and 0, and give your name for it in data.columns.clicked; {_IF_CLICKS}"
        )


def check_blanks(rows: Rows, whole_file: Iterator[Rows]) -> None:
    """Stops at an empty label beside a 1, in a file without any 0. Only beside 0s does it surely mean a plain read."""
    clicked = rows.flags("clicked")
    if not clicked.all() or not clicked.has_nulls():
        return
    if "impression_id" in rows:  # then the id tells a list from a plain read
        clicked = clicked.set(rows.optional("impression_id").is_not_null(), False)
    frame = pl.DataFrame({"clicked": clicked, "channel": rows.optional("channel") if "channel" in rows else ""})
    blank = frame.select(pl.col("clicked").is_null() & pl.col("clicked").any().over("channel")).to_series()
    if blank.any() and all(block.flags("clicked").all() for block in whole_file if "clicked" in block):
        why = "is empty, and no row has a 0. Write 0 for an article that was only shown"
        rows.refuse(blank, "clicked", f"{why}; {_IF_CLICKS.removesuffix('.')}")


def _in_lists(rows: Rows) -> bool:
    lists = _lists(rows)
    return lists.is_duplicated().sum() > len(lists) / 2


def _has_clock(rows: Rows) -> bool:
    """Where times are bare dates, a reader's clicks of one day share theirs, as a list's rows would."""
    times = replace(rows, options=replace(rows.options, timezone="UTC")).times("timestamp", required=False)
    return bool((times % (24 * _HOUR) != 0).any())


def _lists(rows: Rows) -> pl.DataFrame:
    has_ids = "impression_id" in rows and rows.frame["impression_id"].count()
    return rows.frame.select("user_id", "impression_id" if has_ids else "timestamp").head(_SAMPLE)
