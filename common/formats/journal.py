"""A service's journal: the tables `events` and `articles`, as JSON lines in a file for each day.

Its rows were checked and tidied when they came, so they are read as they stand, whatever the log's own files are like.
"""

import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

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
_IS_READ = pl.col("clicked").fill_null(True)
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


def declared(table: str, fields: Mapping[str, Kind]) -> dict[str, str]:
    """The field of each of the table's declared columns."""
    return {name.removeprefix(_SCOPES[table]): name for name in fields if name.startswith(_SCOPES[table])}


def extent(folder: Path) -> str:
    """How far it has been written: each table's last file, with its length."""
    last = (files(folder, table)[-1:] for table in TABLES)
    return ",".join(f"{file.name}:{file.stat().st_size}" for some in last for file in some) or "nothing"


def contents(options: ReadOptions, table: str) -> Iterator[tuple[Path, bytes]]:
    """Each file's whole lines, up to the options' `extent`."""
    ends = re.findall(rf"({table}_[\d-]+\.jsonl):(\d+)", options.journal_until)
    last, length = ends[0] if ends else ("", 0)
    for file in files(Path(options.journal).expanduser(), table):
        if not options.journal_until or file.name <= last:
            with reading(file):
                content = file.read_bytes()
            yield file, whole_lines(content[: int(length)] if file.name == last else content)


def read(options: ReadOptions, fields: Mapping[str, Kind]) -> Tables:
    """It refuses a row that the service acknowledged only if a column declared since is not of its kind there."""
    frames = {}
    for table in TABLES:
        parts = [frame_of(b"", table, fields)]
        for file, lines in contents(options, table):
            with reading(file):
                parts.append(frame_of(lines, table, fields, file))
        frames[table] = pl.concat(parts)
    events, in_list = anonymous.with_stand_ins(frames["events"]), pl.col("impression_id").is_not_null()
    reads, lists = events.filter(_IS_READ).with_columns(in_impression=in_list), events.filter(in_list)
    # A later copy of a read adds its list or its reading time. The service went on with the first one's context.
    for name in declared("events", fields).values():
        reads = reads.with_columns(pl.col(name).first().over("user_id", "timestamp", "article_id", "channel"))
        lists = lists.with_columns(pl.col(name).first().over("user_id", "impression_id"))
    return Tables("tables", frames["articles"], reads.drop("impression_id", "clicked", "position"), _lists(lists))


def addition(lines: Mapping[str, bytes], fields: Mapping[str, Kind]) -> Tables:
    """Of some of each table's lines. Their lists have no clicks, since those may come in any later part."""
    articles = frame_of(lines["articles"], "articles", fields) if "articles" in lines else _NO_ARTICLES
    events = anonymous.with_stand_ins(frame_of(lines.get("events", b""), "events", fields))
    if events["clicked"].all():
        return Tables("tables", articles, events)
    return Tables("tables", articles, events.filter(_IS_READ), _lists(events.filter(~_IS_READ)))


def list_id(name: str, time: int, articles: Iterable[str]) -> str:
    """A site may give one name to many lists, and a table would take those for one."""
    return f"{name}#{zlib.crc32(repr([time, *sorted(articles)]).encode()):08x}"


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


def _lists(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Under the site's own names, so that a list which its export has too counts once."""
    shown = group_impressions(rows.drop("channel"), SENT, "")[1]
    return None if shown is None else shown.with_columns(pl.col("impression_id").str.replace("#[0-9a-f]{8}$", ""))
