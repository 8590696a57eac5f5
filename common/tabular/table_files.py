"""A table with named columns, in any of the file types that users bring."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import (
    LINE,
    Blocks,
    files_within,
    json_lines,
    reading,
    split_rows,
    suffix_of,
    text_blocks,
    unpacked,
)
from newsjax.common.tabular.headers import Columns
from newsjax.common.tabular.rows import FRAME, SENT, Rows
from newsjax.common.tabular.times import date_orders

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".zip")
PARQUET_ROWS = 4_000_000
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def read_table(
    file: Path,
    required: Sequence[str],
    optional: Sequence[str],
    options: ReadOptions,
    parquet_rows: int = PARQUET_ROWS,
    *,
    folders: Sequence[str] = (),
    order_of: Callable[[str], str] | None = None,
) -> Iterator[Rows]:
    """Blocks of the file's rows, holding those of the columns that it has, under our names.

    Args:
        folders: those that hold the file within its table. One named like `channel=like` gives a column.
        order_of: `shared_date_order` of the table's files, if it has others.
    """
    order_of = order_of or shared_date_order([file], options)
    for member, name, inner in _members(file):
        pairs = (folder.split("=", 1) for folder in (*folders, *inner) if "=" in folder)
        columns = Columns(name, required, optional, options, {key: unquote(value) for key, value in pairs})
        for frame in _frames(member, columns, options.encoding, parquet_rows):
            rows = Rows(name, frame, options, order_of, columns.unread, columns.headers, columns.offered)
            yield _with_partition(rows, columns.constants())


def read_frame(
    frame: pl.DataFrame, required: Sequence[str], optional: Sequence[str], options: ReadOptions, rows: int
) -> Iterator[Rows]:
    """`read_table`, for a table that is in memory."""
    columns = Columns(FRAME, required, optional, options, {})
    chosen = frame.select(**{name: pl.nth(place) for name, place in columns.places(frame.columns).items()})

    def order_of(name: str) -> str:
        return _only(set(date_orders(Rows(FRAME, chosen, options).optional(name))))

    for block in chosen.with_row_index(LINE, 1).iter_slices(rows):
        yield Rows(FRAME, block, options, order_of, columns.unread, columns.headers)


def read_records(
    records: Sequence[Mapping[str, Any]], required: Sequence[str], optional: Sequence[str], options: ReadOptions
) -> Rows:
    """`read_table`, for the objects of a JSON list that was sent."""
    columns = Columns(SENT, required, optional, options, {})
    frame = _of_records(records, range(1, len(records) + 1), columns)
    return Rows(SENT, frame, options, unread=columns.unread, headers=columns.headers)


def shared_date_order(files: Sequence[Path], options: ReadOptions) -> Callable[[str], str]:
    """For a column, the one order of day and month that these files show, or "". They are read only when asked."""

    @functools.cache
    def order_of(name: str) -> str:
        blocks = (rows for file in files for rows in read_table(file, (), (name,), options) if name in rows)
        return _only({order for rows in blocks for order in date_orders(rows.optional(name))})

    return order_of


def _only(orders: set[str]) -> str:
    return orders.pop() if len(orders) == 1 else ""


def parquet_schema(file: Path) -> pl.Schema:
    with reading(file):
        return pl.scan_parquet(file, glob=False).collect_schema()


def _with_partition(rows: Rows, constants: Mapping[str, str]) -> Rows:
    """A folder's value serves where the file lacks the column, or leaves it empty."""
    frame = rows.frame
    for name, text in constants.items():
        value = pl.lit(text, pl.String).replace(_NULL_FOLDER, None)
        if name not in frame or not frame[name].count():
            frame = frame.with_columns(value.alias(name))
        elif frame[name].dtype in (pl.String, pl.Categorical):
            frame = frame.with_columns(pl.coalesce(rows.optional(name), value))
    return replace(rows, frame=frame)


def _members(file: Path) -> Iterator[tuple[Path, Path, Sequence[str]]]:
    """The file, or those that it holds if it is a .zip: where each lies, its name in messages, and its folders."""
    if suffix_of(file) != ".zip":
        yield file, file, ()
        return
    with unpacked([file]) as folder:
        for member in files_within(folder):
            inner = member.relative_to(folder)
            yield member, file.parent / inner, inner.parts[1:-1]


def _frames(file: Path, columns: Columns, encoding: str, parquet_rows: int) -> Iterator[pl.DataFrame]:
    suffix = suffix_of(file)
    if suffix == ".parquet":
        return _parquet(file, columns, parquet_rows)
    if suffix == ".xlsx":
        return _workbook(file, columns)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(file, columns, encoding)
    if suffix in (".csv", ".tsv"):
        return _delimited(file, columns, text_blocks(file, encoding))
    raise UserError(f"{file} is not a table that can be read. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx.")


def _parquet(file: Path, columns: Columns, rows: int) -> Iterator[pl.DataFrame]:
    places = columns.places(parquet_schema(file).names())
    scan = pl.scan_parquet(file, glob=False)
    chosen = scan.select(**{name: pl.nth(place) for name, place in places.items()})
    with reading(file):
        for start in range(0, scan.select(pl.len()).collect().item() or 1, rows):
            yield chosen.slice(start, rows).collect().with_row_index(LINE, start + 1)


def _workbook(file: Path, columns: Columns) -> Iterator[pl.DataFrame]:
    """Every sheet that has the required columns. Cells go the way of text, since a sheet too may have a title."""
    with reading(file):
        sheets = pl.read_excel(
            file.read_bytes(),
            sheet_id=0,
            has_header=False,
            infer_schema_length=0,
            drop_empty_rows=False,
            raise_if_empty=False,
        )
    texts = [sheet.write_csv(include_header=False) for sheet in sheets.values() if len(sheet)]
    tables = [text for text in texts if not columns.missing(columns.find_header(text)[2])]
    for text in tables or texts[:1] or [""]:
        yield from _delimited(file, columns, [(1, text)])


def _json(file: Path, columns: Columns, encoding: str) -> Iterator[pl.DataFrame]:
    for lines, records in _records(file, text_blocks(file, encoding)):
        if records:
            yield _of_records(records, lines, columns)


def _of_records(records: Sequence[Mapping[str, Any]], lines: Sequence[int], columns: Columns) -> pl.DataFrame:
    header = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    cells = {
        name: pl.Series([_cell(record.get(header[place])) for record in records], dtype=pl.String)
        for name, place in columns.places(header).items()
    }
    return pl.DataFrame({**cells, LINE: lines})


def _records(file: Path, blocks: Iterator[tuple[int, str]]) -> Iterator[tuple[list[int], list[dict]]]:
    """The numbers and objects of JSON lines, or of one array."""
    for first, text in blocks:
        if first == 1 and text.lstrip().startswith("["):
            whole = text + "".join(rest for _, rest in blocks)
            with reading(file):
                records = msgspec.json.Decoder(list[dict[str, Any]], float_hook=str).decode(whole)
            yield list(range(1, len(records) + 1)), records
        else:
            yield json_lines(file, first, text.split("\n"), msgspec.json.Decoder(dict[str, Any], float_hook=str))


def _cell(value: Any) -> str | None:
    """JSON values go the way of text, as one key may hold 7 in one line and "a7" in the next."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _delimited(file: Path, columns: Columns, blocks: Blocks) -> Iterator[pl.DataFrame]:
    blocks = iter(blocks)
    _, text = next(blocks, (1, ""))
    if not text.strip():
        raise UserError(f"{file} is empty. It needs a header with {', '.join(columns.required)}.")
    line, separator, header = columns.find_header(text)
    places = columns.places(header)
    body = itertools.chain([(line + 1, text.split("\n", line)[line])], blocks)
    # Files joined end to end repeat their header.
    repeated = pl.all_horizontal(True, *(pl.col(str(place)).eq_missing(header[place]) for place in places.values()))
    for frame in split_rows(file, body, separator, len(header)):
        yield frame.filter(~repeated).select(LINE, **{name: str(place) for name, place in places.items()})
