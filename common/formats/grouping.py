"""From a table with a row for each shown article to a row for each impression."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.tabular.rows import MAX_CANDIDATES
from newsjax.common.tabular.tables import ANONYMOUS

# Rows of one id that are this many milliseconds apart belong to two lists: ids may start again each day.
_PAUSE = 30 * 60_000
_LONG_PAUSE = 6 * 3_600_000
SHOWING = "_showing"


def group_impressions(
    events: pl.DataFrame, source: Path, target_channel: str
) -> tuple[pl.DataFrame, pl.DataFrame | None, dict[str, int]]:
    """Parts an events table into what was read, what was shown, and the counts of rows that were neither."""
    if "clicked" not in events.columns:
        return events, None, {}
    if "impression_id" not in events.columns:
        events = events.with_columns(impression_id=pl.lit(None, pl.Categorical))
    clicked, named = pl.col("clicked"), pl.col("impression_id").is_not_null()
    target = pl.col("channel") == target_channel if "channel" in events.columns else pl.lit(True)
    labelled = target & clicked.is_not_null()
    shown = labelled & named
    if events.select((labelled & ~named & ~clicked).any()).item():
        # With no id, what a user was shown at one time is one impression; a click alone is a plain read.
        shown |= labelled & (labelled & ~named & ~clicked).any().over("user_id", "timestamp")
    events = events.with_columns(in_impression=shown)
    counts = {"unclicked rows of other channels": events.select((~target & ~clicked).sum()).item()}
    reads = events.filter(clicked.fill_null(True)).drop("impression_id", "clicked", "position", strict=False)
    if not events["in_impression"].any():
        return reads, None, counts

    context = [name for name in events.columns if name.startswith("context.")]
    position = ["position"] if "position" in events.columns else []
    keys = ["user_id", "impression_id", "_moment"]
    rows = (
        events.lazy()
        .filter("in_impression")
        .select(*keys[:2], "timestamp", "article_id", "clicked", *position, *context)
        .with_columns(_moment=pl.when(~named).then("timestamp"))
        .collect()
    )
    if position:
        rows = rows.with_columns(pl.col("position") - first_position(rows["position"]))
    lists = ["article_id", "clicked", *position]
    rows, keys = with_showings(rows, keys)
    impressions = gather(rows, keys, lists, context, source)
    repeats = pl.col("article_id").list.n_unique() < pl.col("article_id").list.len()
    if impressions.select(repeats.any()).item():
        # A view and its click may be two rows, and daily exports overlap.
        merged = rows.group_by(*keys, "article_id", maintain_order=True).agg(
            pl.col("timestamp", *position).min(), clicked.any(), pl.col(context).first()
        )
        counts["repeated rows of impressions"] = len(rows) - len(merged)
        impressions = gather(merged, keys, lists, context, source)
    made_up = pl.format("{}@{}", pl.col("user_id").cast(pl.String).fill_null(""), "_moment")
    impressions = impressions.with_columns(pl.col("impression_id").cast(pl.String).fill_null(made_up))
    if impressions["user_id"].has_nulls():
        stand_in = ANONYMOUS + pl.format("{}@{}", "impression_id", "timestamp")
        impressions = impressions.with_columns(pl.col("user_id").cast(pl.String).fill_null(stand_in))
    return reads, impressions.drop("_moment", SHOWING, strict=False).rename({"article_id": "candidates"}), counts


def with_showings(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """The rows and their keys, with SHOWING added to both if any key was used again after a pause.

    A click may come long after its list, so clicks alone begin a list only if they are hours late, on a new article.
    """
    time = pl.col("timestamp")
    if not (rows.group_by(keys).agg(time.max() - time.min())["timestamp"] > _PAUSE).any():
        return rows, list(keys)
    ordered = rows.with_row_index("_row").sort(*keys, "timestamp")
    ordered = ordered.with_columns(
        _key=pl.struct(keys).rle_id(), _new=pl.struct(*keys, "article_id").is_first_distinct(), _pause=time.diff()
    )
    begins = (pl.col("_pause") > _PAUSE) | pl.col("_key").is_first_distinct()
    if "clicked" in rows:
        ordered = ordered.with_columns(_stretch=begins.cum_sum())
        skips = (~pl.col("clicked")).any().over("_stretch")
        begins &= skips | (pl.col("_new") & (pl.col("_pause") > _LONG_PAUSE))
    showing = ordered.select(begins.fill_null(False).cum_sum().sort_by("_row").alias(SHOWING))
    return rows.with_columns(showing), [*keys, SHOWING]


def first_position(positions: pl.Series) -> int:
    """A log counts from 0 if any of its positions is 0, and else from 1."""
    return 0 if (positions == 0).any() else 1


def gather(
    rows: pl.DataFrame, keys: Sequence[str], lists: Sequence[str], context: Sequence[str], source: Path
) -> pl.DataFrame:
    """A row for each of `keys`, in order of appearance, at the time of its earliest row."""
    impressions = rows.group_by(keys, maintain_order=True).agg(
        pl.col("timestamp").min(),
        *lists,
        *(pl.col(name).first() for name in context),
        *((pl.col(name).n_unique() > 1).alias(f"_varies.{name}") for name in context),
    )

    def refuse(bad: pl.Series, why: str) -> None:
        if bad.any():
            row = impressions.row(bad.arg_true()[0], named=True)
            name = "an impression" if row["impression_id"] is None else f"impression {row['impression_id']}"
            raise UserError(f"{source}: {name} of user {row['user_id']} {why}.")

    refuse(impressions["article_id"].list.len() > MAX_CANDIDATES, f"is past the limit of {MAX_CANDIDATES:,} candidates")
    for name in context:
        refuse(
            impressions[f"_varies.{name}"],
            f"has several values of {name.removeprefix('context.')!r}. A declared column of events describes the "
            "request, so it could give the click away if it varied: move it to articles, or do not declare it",
        )
    return impressions.drop(f"_varies.{name}" for name in context)


def clicks_of(impressions: pl.DataFrame) -> pl.DataFrame:
    """The clicks of labelled impressions as events, at their impression's time."""
    return (
        impressions.lazy()
        .drop("impression_id", "page", strict=False)
        .explode("candidates", "clicked")
        .filter("clicked")
        .rename({"candidates": "article_id", "clicked": "in_impression"})
        .collect(engine="streaming")
    )
