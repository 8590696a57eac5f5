"""A column of the articles table that is no feature, and so is not in the prepared log. Only rules read them."""

import functools
from pathlib import Path

import polars as pl

from newsjax.common.formats import journal, own_files, registry
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.table_files import read_records, read_table

_NO_ROWS = pl.DataFrame(schema={"article_id": pl.String, "value": pl.List(pl.String)})


class FurtherColumns:
    """The log's files are read once for a column, and the journal's each time."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._journal = options.journal
        self._of_log = functools.lru_cache(64)(functools.partial(_of_log, path, options))

    def __call__(self, column: str) -> pl.DataFrame | None:
        """article_id and value, a list of texts; an id's last row wins. None if no file has the column."""
        files = journal.files(Path(self._journal).expanduser(), "articles") if self._journal else []
        records = [record for file in files for record in journal.records(file.read_bytes())]
        later = [_values(read_records(records, ("article_id",), (column,), ReadOptions()), column)] if records else []
        parts = [*self._of_log(column), *later]
        return pl.concat([_NO_ROWS, *parts], how="diagonal") if any("value" in part for part in parts) else None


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
