"""EB-NeRD (Kruse et al. 2024). Columns that describe the future, or an impression's own reading, are never read."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from newsjax.common.formats.grouping import clicks_of
from newsjax.common.formats.parts import folders_with, labelled_parts, needed
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import named, suffix_of
from newsjax.common.tabular.rows import Rows, stack
from newsjax.common.tabular.table_files import parquet_schema, read_table
from newsjax.common.tabular.tables import Tables

SUBMISSION = "predictions.txt"
_BEHAVIORS = "behaviors.parquet"
_IMPRESSION = ("impression_id", "user_id", "impression_time", "article_ids_inview")
_CLICKED = "article_ids_clicked"
# Marks rows that the leaderboard wants scored, but that were never shown to anyone.
_UNSHOWN = "is_beyond_accuracy"
_TEXTS = {"title": "title", "subtitle": "abstract", "category_str": "category", "url": "url"}
_LISTS = {"topics": "topics", "ner_clusters": "entities", "entity_groups": "entity_types"}
_ARTICLE_FIELDS = {name: f"article.{name}" for name in ("article_type", "premium", "sentiment_label")}
_USER_FIELDS = {name: f"user.{name}" for name in ("gender", "age", "postcode")}
# Subscribing and signing in change with time, so they belong to the request.
_CONTEXT = {
    "device_type": "context.device",
    "is_subscriber": "context.is_subscriber",
    "is_sso_user": "context.is_sso_user",
}
_READ_WITHIN = 6 * 3_600_000


def recognises(path: Path) -> bool:
    return bool(folders_with(path, _BEHAVIORS))


def sources(path: Path) -> list[Path]:
    files = [file for file, _ in labelled_parts(path, _BEHAVIORS)]
    articles = _articles_file(files[0]) or needed(path, "articles.parquet")
    return [articles, *files, *(needed(file.parent, "history.parquet") for file in files)]


def read(path: Path, options: ReadOptions) -> Tables:
    parts = [(file, needed(file.parent, "history.parquet"), held) for file, held in labelled_parts(path, _BEHAVIORS)]
    return _tables(sources(path)[0], parts, options, labels=True)


def is_requests(file: Path) -> bool:
    return suffix_of(file) == ".parquet" and "article_ids_inview" in parquet_schema(file)


def companions(file: Path) -> dict[str, Path | None]:
    return {"articles.parquet": _articles_file(file), "history.parquet": named(file.parent, "history.parquet")}


def read_companions(file: Path, options: ReadOptions) -> Tables:
    return _tables(_articles_file(file), [(file, named(file.parent, "history.parquet"), True)], options, labels=False)


def read_requests(file: Path, options: ReadOptions, fields: Mapping[str, Kind]) -> Iterator[pl.DataFrame]:
    unasked = [name for name in _CONTEXT.values() if name not in fields]
    for rows in _rows(file, _IMPRESSION, ("article_id", *_CONTEXT), options):
        yield _impressions(rows).with_columns(pl.col("user_id").cast(pl.String)).drop(unasked, strict=False)


def _articles_file(behaviors: Path) -> Path | None:
    folder = behaviors.absolute().parent
    return named(folder, "articles.parquet") or named(folder.parent, "articles.parquet")


def _rows(file: Path, required: Sequence[str], optional: Sequence[str], options: ReadOptions) -> Iterator[Rows]:
    return read_table(file, required, optional, dataclasses.replace(options, columns={}), parquet_rows=100_000)


def _fields(rows: Rows, names: Mapping[str, str]) -> list[pl.Series]:
    return [rows.field(theirs, "univalent").alias(ours) for theirs, ours in names.items() if theirs in rows]


def _tables(
    articles_file: Path | None, parts: Sequence[tuple[Path, Path | None, bool]], options: ReadOptions, *, labels: bool
) -> Tables:
    events = [pl.DataFrame(schema={"user_id": pl.Int64, "timestamp": pl.Int64, "article_id": pl.Int64})]
    impressions, users, strays = [], [], 0
    for file, history, held_out in parts:
        if history:
            reads = at_click_times(_history(history, options), stack(events))
            events.append(reads.with_columns(in_impression=False, held_out=held_out))
        optional = ("article_id", _UNSHOWN, *_CONTEXT, *_USER_FIELDS, *([_CLICKED] if labels else []))
        for rows in _rows(file, _IMPRESSION, optional, options):
            users.append(pl.DataFrame([_wide(rows.ids("user_id")), *_fields(rows, _USER_FIELDS)]))
            if _UNSHOWN in rows:
                rows = dataclasses.replace(rows, frame=rows.frame.filter(~rows.flags(_UNSHOWN).fill_null(False)))
            impressions.append(_impressions(rows).with_columns(held_out=held_out))
            if _CLICKED in rows:
                events.append(clicks_of(impressions[-1]))
                strays += int(rows.frame[_CLICKED].list.set_difference(impressions[-1]["candidates"]).list.len().sum())
    articles, shown = _articles(articles_file, options), stack(impressions)
    readers = stack(users).unique("user_id", keep="last", maintain_order=True)
    columns = (*articles.columns, *readers.columns, *shown.columns)
    fields: dict[str, Kind] = {name: "univalent" for name in columns if "." in name}
    events.append(shown.select(pl.selectors.starts_with("context.")).clear())
    counts = {"clicks on articles that were not in view": strays}
    return Tables("ebnerd", articles, stack(events), shown, readers, fields, feedback="frozen", counts=counts)


def _impressions(rows: Rows) -> pl.DataFrame:
    candidates = rows.id_lists("article_ids_inview")
    rows.check_candidates(candidates, "article_ids_inview")
    frame = pl.DataFrame(
        [
            rows.ids("impression_id"),
            _wide(rows.ids("user_id")),
            rows.times("impression_time").alias("timestamp"),
            candidates.alias("candidates"),
            *([rows.ids("article_id", required=False).alias("page")] if "article_id" in rows else []),
            *_fields(rows, _CONTEXT),
        ]
    )
    if _CLICKED not in rows:
        return frame
    pairs = pl.DataFrame([candidates, rows.id_lists(_CLICKED).cast(candidates.dtype)]).with_row_index()
    hit = pl.col(_CLICKED).list.contains(pl.col("article_ids_inview")).fill_null(False)
    clicked = pairs.explode("article_ids_inview").select("index", hit).group_by("index", maintain_order=True).all()
    return frame.with_columns(clicked=clicked[_CLICKED])


def _wide(ids: pl.Series) -> pl.Series:
    """The files differ in their integer types."""
    return ids.cast(pl.Int64) if ids.dtype.is_integer() else ids


def _history(file: Path, options: ReadOptions) -> pl.DataFrame:
    frames = []
    for rows in _rows(file, ("user_id", "article_id_fixed", "impression_time_fixed"), ("read_time_fixed",), options):
        lists = [name for name in rows.frame.columns if name.endswith("_fixed")]
        sizes = rows.id_lists("article_id_fixed").list.len().fill_null(0)
        for name in lists:
            rows.refuse(rows.frame[name].list.len().fill_null(0) != sizes, name, "is not as long as article_id_fixed")
        flat = Rows(file, rows.frame.filter(sizes > 0).explode(lists), options)
        columns = [
            _wide(flat.ids("user_id")),
            _wide(flat.ids("article_id_fixed")).alias("article_id"),
            flat.times("impression_time_fixed").alias("timestamp"),
            *([flat.numbers("read_time_fixed").alias("read_seconds")] if "read_time_fixed" in flat else []),
        ]
        frames.append(pl.DataFrame(columns))
    return stack(frames)


def at_click_times(reads: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Moves each read that the `earlier` events have as a click to that click's time, so that the two count once.

    A history gives the time at which the article opened, typically 20 seconds after the impression.
    """
    if "in_impression" not in earlier:
        return reads
    pair = ["user_id", "article_id"]
    clicks = earlier.filter("in_impression").select(*pair, shown="timestamp")
    clicks = clicks.cast({name: reads.schema[name] for name in pair}).sort("shown")
    matched = (
        reads.select(*pair, "timestamp")
        .with_row_index()
        .join(clicks, on=pair, how="semi")
        .sort("timestamp")
        .join_asof(
            clicks, left_on="timestamp", right_on="shown", by=pair, tolerance=_READ_WITHIN, check_sortedness=False
        )
        .drop_nulls("shown")
        .unique([*pair, "shown"], keep="first")
    )
    return reads.with_columns(reads["timestamp"].scatter(matched["index"], matched["shown"]))


def _articles(file: Path | None, options: ReadOptions) -> pl.DataFrame:
    if file is None:
        return pl.DataFrame(schema={"article_id": pl.Int64, "title": pl.String})
    frames = []
    optional = (*_TEXTS, *_LISTS, *_ARTICLE_FIELDS, "subcategory", "published_time")
    for rows in _rows(file, ("article_id", "title"), optional, options):
        columns = [rows.ids("article_id"), *_fields(rows, _ARTICLE_FIELDS)]
        columns += [rows.texts(theirs).alias(ours) for theirs, ours in _TEXTS.items() if theirs in rows]
        columns += [rows.lists(theirs, keep_gaps=True).alias(ours) for theirs, ours in _LISTS.items() if theirs in rows]
        if "subcategory" in rows:
            columns.append(rows.lists("subcategory").list.first())
        if "published_time" in rows:
            columns.append(rows.times("published_time", required=False, archival=True).alias("published_at"))
        frames.append(pl.DataFrame(columns))
    return stack(frames)
