"""Joins a log's tables with those that come with a file of requests, or with a service's journal."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from newsjax.common.formats import urls
from newsjax.common.formats.ebnerd import at_click_times
from newsjax.common.log.columns import ARTICLE_COLUMNS, TEXTS, ColumnTypes, conformed, field_columns, flags
from newsjax.common.tabular.tables import Tables


def merge(data: Tables, extra: Tables) -> Tables:
    """`data` with the rows of `extra`. Its own articles and users win unless they are blank, and its fields stay.

    Events and impressions found in both are left to `build_log`, which counts each once.
    """
    if data.format == extra.format == "ebnerd":
        extra = replace(extra, events=at_click_times(extra.events, data.events))
    article_columns = {**ARTICLE_COLUMNS, **field_columns(data.fields, "article")}
    users = [frame for frame in (data.users, extra.users) if frame is not None]
    impressions = [frame for frame in (data.impressions, extra.impressions) if frame is not None]
    return replace(
        data,
        articles=_filled([data.articles, extra.articles], "article_id", article_columns),
        notes=data.notes + extra.notes,
        users=_filled(users, "user_id", field_columns(data.fields, "user")) if users else None,
        events=_stacked([data.events, extra.events]),
        impressions=_stacked(impressions) if impressions else None,
    )


def with_journal(data: Tables, journal: Tables) -> Tables:
    """The journal's articles win. Its rows are held out if any of the data's are, since they come after all."""
    columns = {"article_id": pl.String(), **ARTICLE_COLUMNS, **field_columns(data.fields, "article")}
    own, later = (conformed(frame, columns) for frame in (data.articles, journal.articles))
    if twins := urls.known_twins(later, own):
        journal = _renamed(journal, twins)
    articles = pl.concat([own, later.with_columns(pl.col("article_id").replace(twins))])
    held_out, shown, notes = bool(flags(data.events, "held_out").any()), journal.impressions, data.notes
    events = _stacked([data.events, journal.events.with_columns(held_out=held_out)])
    if shown is None:
        return replace(data, articles=articles, events=events)
    shown = shown.with_columns(held_out=held_out)
    if data.impressions is not None:
        shown = _stacked([data.impressions, shown])
    elif 2 * flags(events, "in_impression").sum() < len(events):
        # A log with labelled lists is trained on those alone, so a few would take the place of all its clicks.
        shown, events = shown.drop("clicked"), events.drop("in_impression")
        notes = [*notes, "The journal's lists hold under half of the events, so they are not yet trained on."]
    return replace(data, articles=articles, events=events, impressions=shown, notes=notes)


def _renamed(journal: Tables, ids: Mapping[str, str]) -> Tables:
    """With these articles' ids replaced in its events and lists."""
    events, shown = journal.events.with_columns(pl.col("article_id").replace(ids)), journal.impressions
    candidates = pl.col("candidates").cast(TEXTS).list.eval(pl.element().replace(ids))
    return replace(journal, events=events, impressions=None if shown is None else shown.with_columns(candidates))


def _filled(frames: list[pl.DataFrame], key: str, schema: ColumnTypes) -> pl.DataFrame:
    """For each id, its last row in the first frame where that row is not blank."""
    tables = [conformed(frame, {key: pl.String(), **schema}).unique(key, keep="last") for frame in frames]
    blank = pl.all_horizontal(pl.col(key).is_not_null(), *(pl.col(name).is_null() for name in schema))
    return pl.concat(tables).sort(blank, maintain_order=True).unique(key, keep="first")


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The frames end to end. Where a column's types differ, ids and categories meet as Categorical."""
    shared = set.intersection(*(set(frame.columns) for frame in frames))
    for name in shared:
        dtypes = {frame[name].dtype for frame in frames}
        inner = [dtype.inner if isinstance(dtype, pl.List) else dtype for dtype in dtypes]
        if len(dtypes) > 1 and any(dtype in (pl.String, pl.Categorical) for dtype in inner):
            frames = [frame.with_columns(_categorical(frame[name])) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def _categorical(values: pl.Series) -> pl.Series:
    text, category = pl.String(), pl.Categorical()
    for dtype in (pl.List(text), pl.List(category)) if values.dtype == pl.List else (text, category):
        values = values if values.dtype in (category, pl.List(category)) else values.cast(dtype)
    return values
