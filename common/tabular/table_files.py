"""A table with named columns, in any of the file types that users bring."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import LINE, json_lines, reading, split_rows, suffix_of, text_blocks
from newsjax.common.tabular.rows import Rows

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
HEADER_LINES = 50
PARQUET_ROWS = 4_000_000


def plain_name(name: str) -> str:
    """What `User ID`, `userId` and `user_id` have in common."""
    return re.sub(r"[\s_\-.\ufeff]+", "", name).casefold()


def read_table(
    file: Path, required: Sequence[str], optional: Sequence[str], options: ReadOptions, parquet_rows: int = 0
) -> Iterator[Rows]:
    """Blocks of the file's rows, holding those of the columns that it has, under our names."""
    suffix, columns = suffix_of(file), _Columns(file, required, optional, options)
    if suffix == ".parquet":
        frames = _parquet(file, columns, parquet_rows or PARQUET_ROWS)
    elif suffix in (".jsonl", ".ndjson"):
        frames = _json(file, columns, options.encoding)
    elif suffix in SUFFIXES:
        frames = _delimited(file, columns, options.encoding)
    else:
        raise UserError(f"{file} is not a table that can be read. Save it as .csv, .tsv, .jsonl or .parquet.")
    return (Rows(file, frame, options) for frame in frames)


def parquet_columns(file: Path) -> list[str]:
    with reading(file):
        return pl.scan_parquet(file, glob=False).collect_schema().names()


class _Columns:
    """Finds our columns among a file's."""

    def __init__(self, file: Path, required: Sequence[str], optional: Sequence[str], options: ReadOptions):
        self.file, self.required = file, required
        taken = {plain_name(theirs) for theirs in options.columns.values()}
        # A mapping may concern one table only, so our own name still serves where theirs is absent.
        self.spellings = {
            name: [*filter(None, [options.columns.get(name)]), *([] if plain_name(name) in taken else [name])]
            for name in (*required, *optional)
        }

    def matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        plain, found = [plain_name(cell) for cell in header], {}
        for name, spellings in self.spellings.items():
            for spelling in reversed(spellings):
                if places := [place for place, cell in enumerate(plain) if cell == plain_name(spelling)]:
                    found[name] = places
        return found

    def places(self, header: Sequence[str]) -> dict[str, int]:
        found = self.matches(header)
        for name in self.required:
            if name not in found:
                raise UserError(
                    f"{self.file} has no column {(self.spellings[name] or [name])[0]!r}; its columns are "
                    f"{', '.join(map(repr, header))[:300] or 'none'}. Add it to the header, or give your name for it "
                    f"in data.columns.{name}."
                )
        for name, places in found.items():
            if len(places) > 1:
                raise UserError(f"{self.file} has {len(places)} columns that read as {name!r}. Keep one of them.")
        return {name: places[0] for name, places in found.items()}


def _parquet(file: Path, columns: _Columns, rows: int) -> Iterator[pl.DataFrame]:
    header = parquet_columns(file)
    scan = pl.scan_parquet(file, glob=False)
    chosen = scan.select(**{name: pl.nth(place) for name, place in columns.places(header).items()})
    with reading(file):
        for start in range(0, scan.select(pl.len()).collect().item() or 1, rows):
            yield chosen.slice(start, rows).collect().with_row_index(LINE, start + 1)


def _json(file: Path, columns: _Columns, encoding: str) -> Iterator[pl.DataFrame]:
    decoder = msgspec.json.Decoder(dict[str, Any], float_hook=str)
    for first, text in text_blocks(file, encoding):
        lines, records = json_lines(file, first, text.split("\n"), decoder)
        if records:
            header = list(dict.fromkeys(itertools.chain.from_iterable(records)))
            cells = {
                name: pl.Series([_cell(record.get(header[place])) for record in records], dtype=pl.String)
                for name, place in columns.places(header).items()
            }
            yield pl.DataFrame({**cells, LINE: lines})


def _cell(value: Any) -> str | None:
    """JSON values go the way of text, as one key may hold 7 in one line and "a7" in the next."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _delimited(file: Path, columns: _Columns, encoding: str) -> Iterator[pl.DataFrame]:
    blocks = text_blocks(file, encoding)
    _, text = next(blocks, (1, ""))
    if not text.strip():
        raise UserError(f"{file} is empty. It needs a header with {', '.join(columns.required)}.")
    line, separator, header = _find_header(text.split("\n", HEADER_LINES)[:-1], columns)
    places = columns.places(header)
    body = itertools.chain([(line + 1, text.split("\n", line)[line])], blocks)
    # Files joined end to end repeat their header.
    repeated = pl.all_horizontal(pl.col(str(place)).eq_missing(header[place]) for place in places.values())
    for frame in split_rows(file, body, separator, len(header)):
        yield frame.filter(~repeated).select(LINE, **{name: str(place) for name, place in places.items()})


def _find_header(lines: list[str], columns: _Columns) -> tuple[int, str, list[str]]:
    """The first line, and its separator, with the most of the required columns."""

    def merit(choice: tuple[int, str, list[str]]) -> tuple[int, int, int]:
        line, _, header = choice
        found = sum(name in columns.required for name in columns.matches(header))
        return found, -line if found else 0, len(header)

    choices = [
        (number, separator, [cell.strip() for cell in cells])
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
        for cells in csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    ]
    return max(choices, key=merit)
