"""A column of the articles table that is no feature, and so is not in the prepared log. Only rules read them."""

import functools
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from newsjax.common.formats import journal, own_files, registry
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.table_files import read_table

_SCHEMA = pl.Schema({"article_id": pl.String(), "value": pl.List(pl.String)})


class FurtherColumns:
    """The log's files are read when a column is first named. The journal's rows are kept, since its files may go."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._of_log = functools.lru_cache(64)(functools.partial(_of_log, path, options))
        self._later: dict[str, dict[str, list[str]]] = {}  # by article and plain name
        self._names = set[str]()
        for _, lines in journal.contents(options, "articles") if options.journal else ():
            self.extend(lines)

    def extend(self, lines: bytes) -> None:
        """With more of the journal's articles."""
        for record in msgspec.json.Decoder().decode_lines(lines):
            cells = self._later[record["article_id"]] = {}
            for name in record.keys() - {"title", "abstract"}:
                cells.setdefault(plain_name(name), []).extend(_texts(record[name]))
            self._names.update(cells)

    def __call__(self, column: str) -> pl.DataFrame | None:
        """article_id and value, a list of texts; an id's last row wins. None if no table has the column."""
        parts, name = self._of_log(column), plain_name(column)
        if name not in self._names and not any("value" in part for part in parts):
            return None
        later = [list(self._later), [cells.get(name) for cells in self._later.values()]]
        return pl.concat([*parts, pl.DataFrame(later, _SCHEMA, orient="col")], how="diagonal")


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    return str(value).split("|")


def _of_log(path: str, options: ReadOptions, column: str) -> list[pl.DataFrame]:
    blocks = registry.article_rows(Path(path).expanduser(), options, column) if path else ()
    parts = [_values(rows, column) for rows in blocks]
    if options.extras and own_files.places(folder := Path(options.extras).expanduser(), "articles"):
        for file in own_files.files(folder, "articles"):
            blocks = read_table(file, ("article_id",), (column,), options)
            parts += [_values(rows, column) for rows in blocks if column in rows]
    return parts


def _values(rows: Rows, column: str) -> pl.DataFrame:
    ids = rows.ids("article_id", required=False).cast(pl.String).to_frame()
    return ids.with_columns(value=rows.lists(column)) if column in rows else ids
