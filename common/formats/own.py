"""A user's own tables: articles, events and, optionally, users."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats import anonymous, labels, own_files, urls
from newsjax.common.formats.cleaning import Findings, cleaned
from newsjax.common.formats.grouping import group_impressions
from newsjax.common.read_options import UNREAD, Kind, ReadOptions
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import Rows, stack
from newsjax.common.tabular.table_files import read_table, shared_date_order
from newsjax.common.tabular.tables import Tables

_TEXTS = ("title", "abstract", "category", "subcategory", "url")
_LISTS = ("topics", "entities", "entity_types")
REQUIRED = {"articles": ("article_id",), "events": ("user_id", "timestamp"), "users": ("user_id",)}
OPTIONAL = {
    "articles": (*_TEXTS, "published_at", *_LISTS),
    "events": ("article_id", "text", "channel", "session_id", "read_seconds", "impression_id", "clicked", "position"),
    "users": (),
}
_SCOPES = {"articles": "article", "events": "context", "users": "user"}


def recognises(path: Path) -> bool:
    return any(own_files.places(path, table) for table in ("articles", "events"))


def sources(path: Path) -> list[Path]:
    return [file for table in REQUIRED for file in own_files.files(path, table)]


def read(path: Path, options: ReadOptions) -> Tables:
    _check_declared(options)
    fields: dict[str, Kind] = {}
    met: set[str] = set()
    findings = Findings()

    def table(name: str, convert: Callable[[Rows], Sequence[pl.Series]]) -> pl.DataFrame | None:
        frames = []
        for rows in _blocks(path, name, options, findings.notes):
            met.update(rows.frame.columns)
            columns = list(convert(rows))
            for column, kind in options.declared.items():
                if column in rows:
                    fields[f"{_SCOPES[name]}.{column}"] = kind
                    columns.append(rows.field(column, kind).alias(f"{_SCOPES[name]}.{column}"))
            frames.append(pl.DataFrame(columns))
        return stack(frames) if frames else None

    articles, events = table("articles", article_columns), table("events", event_columns)
    users = table("users", lambda rows: [anonymous.user_ids(rows)])
    if articles is None or events is None or articles.is_empty() or events.is_empty():
        empty = "articles" if articles is None or articles.is_empty() else "events"
        raise UserError(f"{own_files.places(path, empty)[0]} has no rows. A log needs both articles and events.")
    for name, kind in options.declared.items():
        if name not in met and name not in options.elsewhere:
            raise UserError(f"data.{kind} names {name!r}, but no table in {path} has that column.")
    for name, theirs in options.columns.items():
        if name not in met and theirs != UNREAD:
            raise UserError(f"data.columns.{name} is {theirs!r}, but no table in {path} has that column.")

    articles = findings.without(articles, articles["article_id"].is_null(), "article rows without an id")
    articles = articles.with_columns(urls.without_twins(articles))
    if users is not None:
        users = findings.without(users, users["user_id"].is_null(), "user rows without an id")
    source = own_files.places(path, "events")[0]
    events = cleaned(events, articles, options, findings)
    if events.is_empty():
        raise UserError(f"No row of {source} has both a timestamp and an article_id or text. Fill them in.")
    labels.check_lists(events, source, options.target_channel)
    events = events.drop(labels.UNLABELLED, strict=False)
    events, impressions, counts = group_impressions(events, source, options.target_channel)
    counts = {**findings.counts, **counts}
    notes = list(dict.fromkeys(findings.notes))  # each file of a table may give the same one
    return Tables("tables", articles, events, impressions, users, fields, counts=counts, notes=notes)


def _blocks(path: Path, table: str, options: ReadOptions, notes: list[str]) -> Iterator[Rows]:
    files = own_files.files(path, table)
    order_of = shared_date_order(files, options)
    wanted = (*OPTIONAL[table], *options.declared)

    def blocks_of(file: Path, optional: Sequence[str]) -> Iterator[Rows]:
        folders = file.relative_to(path).parts[:-1]
        return read_table(file, REQUIRED[table], optional, options, folders=folders, order_of=order_of)

    def with_label_checked(file: Path, optional: Sequence[str]) -> Iterator[Rows]:
        for number, rows in enumerate(blocks_of(file, optional)):
            if number == 0 and labels.is_other_click(rows):
                yield from with_label_checked(file, [name for name in optional if name != "clicked"])
                return
            if "clicked" in rows:
                labels.check_blanks(rows, blocks_of(file, ("clicked",)))
            elif number == 0 and (suspects := labels.suspects(rows)):
                notes.extend(labels.doubts(next(blocks_of(file, ("impression_id", *suspects))), suspects))
            yield rows

    may_have_label = table == "events" and options.columns.get("clicked") != UNREAD
    for file in files:
        yield from with_label_checked(file, wanted) if may_have_label else blocks_of(file, wanted)


def _check_declared(options: ReadOptions) -> None:
    ours = [name for names in (*REQUIRED.values(), *OPTIONAL.values()) for name in names]
    standard = {plain_name(name) for name in (*ours, *options.columns.values())}
    for name, kind in options.declared.items():
        if plain_name(name) in standard:
            raise UserError(f"data.{kind} names {name!r}, a standard column with a role of its own. Remove it there.")


def article_columns(rows: Rows) -> list[pl.Series]:
    columns = [rows.ids("article_id", required=False), *(rows.texts(name) for name in _TEXTS if name in rows)]
    if "published_at" in rows:
        columns.append(rows.times("published_at", required=False, archival=True))
    lists = {name: rows.lists(name, keep_gaps=name == "entity_types") for name in _LISTS if name in rows}
    if "entity_types" in lists:
        entities = lists["entities"].list.len().fill_null(0) if "entities" in lists else 0
        unequal = lists["entity_types"].list.len() != entities
        rows.refuse(unequal, "entity_types", "does not give one type for each of the entities")
    return [*columns, *lists.values()]


def event_columns(rows: Rows) -> list[pl.Series]:
    if "article_id" not in rows and "text" not in rows:
        raise UserError(
            f"{rows.file} has no column 'article_id'. Add it to the header, or give your name for it in "
            "data.columns.article_id."
        )
    nothing = pl.repeat(None, len(rows.frame), dtype=pl.Categorical, eager=True)
    article = rows.ids("article_id", required=False) if "article_id" in rows else nothing
    if article.dtype == pl.String:  # there are few, and each later step looks at the distinct ones
        article = article.cast(pl.Categorical)
    columns = [anonymous.user_ids(rows), rows.times("timestamp", required=False), article.alias("article_id")]
    target = nothing.is_null()
    if "channel" in rows:
        channel = rows.optional("channel").str.normalize("NFC")
        columns.append(channel.cast(pl.Categorical))
        target = (channel.str.to_lowercase() == rows.options.target_channel.lower()).fill_null(True)
    if "text" in rows:
        text = rows.texts("text").set(article.is_not_null(), None)
        why = f"has no article_id, so it needs a channel other than {rows.options.target_channel!r}"
        rows.refuse(text.is_not_null() & target, "text", why)
        columns.append(text)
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
    elif "impression_id" in rows and rows.options.columns.get("clicked") != UNREAD:
        columns.append(rows.optional("impression_id").cast(pl.Categorical).alias(labels.UNLABELLED))
    return columns
