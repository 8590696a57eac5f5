"""A user's own tables: articles, events and, optionally, users."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats.grouping import group_impressions
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import suffix_of, visible
from newsjax.common.tabular.rows import Rows, stack
from newsjax.common.tabular.table_files import SUFFIXES, plain_name, read_table
from newsjax.common.tabular.tables import Tables

_TEXTS = ("title", "abstract", "category", "subcategory", "url")
_LISTS = ("topics", "entities", "entity_types")
_REQUIRED = {"articles": ("article_id", "title"), "events": ("user_id", "timestamp"), "users": ("user_id",)}
_OPTIONAL = {
    "articles": (*_TEXTS[1:], "published_at", *_LISTS),
    "events": ("article_id", "text", "channel", "session_id", "read_seconds", "impression_id", "clicked", "position"),
    "users": (),
}
_SCOPES = {"articles": "article", "events": "context", "users": "user"}


def recognises(path: Path) -> bool:
    return any(_places(path, table) for table in ("articles", "events"))


def sources(path: Path) -> list[Path]:
    return [file for table in _REQUIRED for file in _files(path, table)]


def read(path: Path, options: ReadOptions) -> Tables:
    _check_declared(options)
    fields: dict[str, Kind] = {}
    met: set[str] = set()

    def table(name: str, convert: Callable[[Rows], Sequence[pl.Series]]) -> pl.DataFrame | None:
        frames = []
        for file in _files(path, name):
            for rows in read_table(file, _REQUIRED[name], (*_OPTIONAL[name], *options.declared), options):
                met.update(rows.frame.columns)
                columns = list(convert(rows))
                for column, kind in options.declared.items():
                    if column in rows:
                        fields[f"{_SCOPES[name]}.{column}"] = kind
                        columns.append(rows.field(column, kind).alias(f"{_SCOPES[name]}.{column}"))
                frames.append(pl.DataFrame(columns))
        return stack(frames) if frames else None

    articles, events = table("articles", _articles), table("events", _events)
    users = table("users", lambda rows: [rows.ids("user_id")])
    if articles is None or events is None or articles.is_empty() or events.is_empty():
        empty = "articles" if articles is None or articles.is_empty() else "events"
        raise UserError(f"{_places(path, empty)[0]} has no rows. A log needs both articles and events.")
    for name, kind in options.declared.items():
        if name not in met:
            raise UserError(f"data.{kind} names {name!r}, but no table in {path} has that column.")
    for name, theirs in options.columns.items():
        if name not in met:
            raise UserError(f"data.columns.{name} is {theirs!r}, but no table in {path} has that column.")
    if "channel" in events.columns:
        events = events.with_columns(pl.col("channel").fill_null(options.target_channel))
    events, impressions, counts = group_impressions(events, _places(path, "events")[0], options.target_channel)
    return Tables("tables", articles, events, impressions, users, fields, counts=counts)


def _places(path: Path, table: str) -> list[Path]:
    return [
        entry
        for entry in visible(path)
        if entry.name.lower().removesuffix(".gz").removesuffix(suffix_of(entry)) == table
        and (entry.is_dir() or suffix_of(entry) in SUFFIXES)
    ]


def _files(path: Path, table: str) -> list[Path]:
    places = _places(path, table)
    if len(places) > 1:
        raise UserError(f"{path} holds both {places[0].name} and {places[1].name}. Keep one of them.")
    files = [file for place in places for file in _within(place)]
    if not files and table != "users":
        raise UserError(f"{path} has no {table} table. Add {table}.csv, .tsv, .jsonl or .parquet, or a folder of them.")
    return files


def _within(place: Path) -> list[Path]:
    if place.is_dir():
        return [file for entry in visible(place) for file in _within(entry)]
    # Any other file is refused when it is read, as it may be a day of the log.
    return [] if place.stem.lower() in ("readme", "desktop", "thumbs") else [place]


def _check_declared(options: ReadOptions) -> None:
    ours = [name for names in (*_REQUIRED.values(), *_OPTIONAL.values()) for name in names]
    standard = {plain_name(name) for name in (*ours, *options.columns.values())}
    for name, kind in options.declared.items():
        if plain_name(name) in standard:
            raise UserError(f"data.{kind} names {name!r}, a standard column with a role of its own. Remove it there.")


def _articles(rows: Rows) -> list[pl.Series]:
    columns = [rows.ids("article_id"), *(rows.texts(name) for name in _TEXTS if name in rows)]
    if "published_at" in rows:
        columns.append(rows.times("published_at", required=False))
    lists = {name: rows.lists(name, keep_gaps=name == "entity_types") for name in _LISTS if name in rows}
    if "entity_types" in lists:
        entities = lists["entities"].list.len().fill_null(0) if "entities" in lists else 0
        unequal = lists["entity_types"].list.len() != entities
        rows.refuse(unequal, "entity_types", "does not give one type for each of the entities")
    return [*columns, *lists.values()]


def _events(rows: Rows) -> list[pl.Series]:
    if "article_id" not in rows and "text" not in rows:
        raise UserError(
            f"{rows.file} has no column 'article_id'. Add it to the header, or give your name for it in "
            "data.columns.article_id."
        )
    nothing = pl.repeat(None, len(rows.frame), dtype=pl.Categorical, eager=True)
    article = rows.ids("article_id", required="text" not in rows) if "article_id" in rows else nothing
    columns = [rows.ids("user_id"), rows.times("timestamp"), article.alias("article_id")]
    target = nothing.is_null()
    if "channel" in rows:
        columns.append(rows.optional("channel").cast(pl.Categorical))
        target = (columns[-1] == rows.options.target_channel).fill_null(True)
    if "text" in rows:
        text = rows.texts("text")
        rows.refuse(article.is_null() & text.is_null(), "text", "and article_id are both empty. Fill one in")
        why = f"has no article_id, so it needs a channel other than {rows.options.target_channel!r}"
        rows.refuse(article.is_null() & target, "text", why)
        columns.append(text.set(article.is_not_null(), None))
    if "session_id" in rows:
        columns.append(rows.ids("session_id", required=False))
    if "read_seconds" in rows:
        columns.append(rows.numbers("read_seconds"))
        rows.refuse(columns[-1] < 0, "read_seconds", "is negative. Leave it empty where it is unknown")
    if "clicked" in rows:
        clicked = rows.flags("clicked")
        columns.append(clicked)
        if "impression_id" in rows:
            columns.append(rows.ids("impression_id", required=False))
            unlabelled = columns[-1].is_not_null() & clicked.is_null() & target
            rows.refuse(unlabelled, "clicked", "is empty in a row of an impression. Write 1 or 0")
        if "position" in rows:
            columns.append(rows.positions("position"))
    return columns
