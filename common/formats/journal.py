"""A service's journal: the tables `events` and `articles`, as JSON lines in a file for each day.

Its rows were checked and tidied when they came, so they are read as they stand, whatever the log's own files are like.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats import anonymous
from newsjax.common.formats.grouping import group_impressions
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import LINE, reading
from newsjax.common.tabular.rows import SENT, Rows
from newsjax.common.tabular.tables import Tables

TABLES = ("articles", "events")
ANSWERS = "answers"  # a folder that is no part of the log
_TEXT, _TEXTS = pl.String(), pl.List(pl.String)
_COLUMNS: Mapping[str, Mapping[str, pl.DataType]] = {
    "articles": {
        **dict.fromkeys(("article_id", "title", "abstract", "category", "subcategory", "url"), _TEXT),
        **dict.fromkeys(("topics", "entities", "entity_types"), _TEXTS),
        "published_at": pl.Int64(),
    },
    "events": {
        **dict.fromkeys(("user_id", "article_id", "text", "channel", "session_id", "impression_id"), _TEXT),
        "timestamp": pl.Int64(),
        "read_seconds": pl.Float32(),
        "clicked": pl.Boolean(),
        "position": pl.Int16(),
    },
}
_NO_ARTICLES = pl.DataFrame(schema={"article_id": _TEXT})
_SCOPES = {"articles": "article.", "events": "context."}


def files(folder: Path, table: str) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob(f"{table}_????-??-??.jsonl"))


def sources(options: ReadOptions, log: Path | None) -> list[Path]:
    folder = Path(options.journal).expanduser()
    if not folder.is_dir():
        raise UserError(f"The journal {folder} is no folder. Say where it is now with --journal, or leave that empty.")
    if log and log.exists() and folder.samefile(log):
        raise UserError(f"{folder} holds the log, so its rows would be read twice. Give the journal its own folder.")
    return [file for table in TABLES for file in files(folder, table)]


def whole_lines(content: bytes) -> bytes:
    """Less a last row that is still being written, or whose writer was killed. That was never acknowledged."""
    end = content.rfind(b"\n") + 1
    try:
        msgspec.json.decode(content[end:])
    except ValueError:
        return content[:end]
    return content + b"\n"


def records(content: bytes) -> list[dict[str, Any]]:
    return msgspec.json.Decoder(dict[str, Any]).decode_lines(whole_lines(content))


def declared(table: str, fields: Mapping[str, Kind]) -> dict[str, str]:
    """The field of each of the table's declared columns."""
    return {name.removeprefix(_SCOPES[table]): name for name in fields if name.startswith(_SCOPES[table])}


def read(options: ReadOptions, fields: Mapping[str, Kind]) -> Tables:
    folder, frames = Path(options.journal).expanduser(), {}
    for table in TABLES:
        parts = [frame_of(b"", table, fields)]
        for file in files(folder, table):
            with reading(file):
                parts.append(frame_of(whole_lines(file.read_bytes()), table, fields, file))
        frames[table] = pl.concat(parts)
    events = anonymous.with_stand_ins(frames["events"])
    # A later copy of a read adds its list or its reading time. The service went on with the first one's context.
    context = list(declared("events", fields).values())
    first = pl.col(context).first().over("user_id", "timestamp", "article_id", "channel")
    reads, shown, _ = _grouped(events, folder, options.target_channel)
    return Tables("tables", frames["articles"], reads.with_columns(first) if context else reads, shown)


def addition(lines: Mapping[str, bytes], fields: Mapping[str, Kind], target: str) -> Tables:
    """Of some of each table's lines. Their lists have no clicks, since those may come in any later part."""
    articles = frame_of(lines["articles"], "articles", fields) if "articles" in lines else _NO_ARTICLES
    events = anonymous.with_stand_ins(frame_of(lines.get("events", b""), "events", fields))
    if events["clicked"].all():
        return Tables("tables", articles, events)
    is_read = pl.col("clicked").fill_null(True)
    return Tables("tables", articles, events.filter(is_read), _grouped(events.filter(~is_read), SENT, target)[1])


def frame_of(lines: bytes, table: str, fields: Mapping[str, Kind], file: Path = SENT) -> pl.DataFrame:
    names = declared(table, fields)
    schema = {**_COLUMNS[table], **dict.fromkeys(names, _TEXT)}
    frame = pl.read_ndjson(io.BytesIO(lines), schema=schema) if lines.strip() else pl.DataFrame(schema=schema)
    for column, name in names.items():
        values = frame[column]
        if fields[name] != "univalent":
            values = Rows(file, values.to_frame().with_row_index(LINE, 1), ReadOptions()).field(column, fields[name])
        frame.replace_column(frame.get_column_index(column), values.alias(name))
    return frame


def _grouped(events: pl.DataFrame, source: Path, target: str) -> tuple[pl.DataFrame, pl.DataFrame | None, dict]:
    return group_impressions(events.with_columns(pl.col("channel").fill_null(target)), source, target)
