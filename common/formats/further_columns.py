"""The columns of the articles table that are no features, and so are not in the prepared log. Only rules read them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats import journal, own_files, registry
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.table_files import read_table

_SCHEMA = pl.Schema({"article_id": pl.String(), "value": pl.List(pl.String)})
_PROSE = {"title", "abstract"}  # the prepared log has them
_LONGEST = 1000  # bytes a cell, on average. Articles' bodies would fill the memory.

_Column = pl.DataFrame | str | None  # as in _SCHEMA; or why no rule can use it; or None, if the files lack it


class _File(NamedTuple):
    path: Path
    folders: Sequence[str]  # see `read_table`
    adds: bool  # whether its rows only add columns, as those of data.extras do, and do not replace earlier ones


class FurtherColumns:
    """A column is read when a rule first names it, and then kept, as the journal's rows are. Their files may go."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        own = {name: theirs for name, theirs in options.columns.items() if name == "article_id"}
        self._path, self._options = path, replace(options, columns=own)  # the others may be meant for another table
        self._of_log: dict[str, _Column] = {}  # by plain name
        self._is_whole = False
        self._later: dict[str, dict[str, list[str]]] = {}  # by article and plain name
        self._names = set[str]()
        for _, lines in journal.contents(options, "articles") if options.journal else ():
            self.extend(lines)

    def read_all(self) -> None:
        """For a service, under which the log's files may be replaced."""
        with self._files() as files:
            blocks = (rows for file in files for rows in self._blocks(file))
            names = {plain_name(name): name for rows in blocks for name in rows.offered}
            self._of_log = {plain: self._read(files, name) for plain, name in names.items() if plain not in _PROSE}
        self._is_whole = True

    def extend(self, lines: bytes) -> None:
        """With more of the journal's articles."""
        for record in msgspec.json.Decoder().decode_lines(lines):
            cells = self._later[record["article_id"]] = {}
            for name in record.keys() - _PROSE:
                values = record[name] if isinstance(record[name], list) else [record[name]]
                cells.setdefault(plain_name(name), []).extend(map(str, values))
            self._names.update(cells)

    def __call__(self, column: str) -> pl.DataFrame | None:
        """article_id and value, a list of texts; an id's last row wins. None if no table has the column."""
        name = plain_name(column)
        if name not in self._of_log and not self._is_whole:
            with self._files() as files:
                self._of_log[name] = self._read(files, column)
        if isinstance(earlier := self._of_log.get(name), str):
            raise UserError(earlier)
        if earlier is None and name not in self._names:
            return None
        later = pl.DataFrame(
            [list(self._later), [one.get(name) for one in self._later.values()]], _SCHEMA, orient="col"
        )
        return later if earlier is None else pl.concat([earlier, later])

    @contextlib.contextmanager
    def _files(self) -> Iterator[list[_File]]:
        options, folder = self._options, Path(self._options.extras).expanduser()
        extras = own_files.files(folder, "articles") if options.extras and own_files.places(folder, "articles") else []
        added = [_File(file, (), adds=True) for file in extras]
        if not self._path:
            yield added
            return
        with registry.article_files(Path(self._path).expanduser(), options) as files:
            yield [*(_File(*one, adds=False) for one in files), *added]

    def _blocks(self, file: _File, *columns: str) -> Iterator[Rows]:
        return read_table(file.path, ("article_id",), columns, self._options, folders=file.folders)

    def _read(self, files: Sequence[_File], name: str) -> _Column:
        try:
            blocks = [rows for file in files for rows in self._blocks(file, name) if name in rows or not file.adds]
            if not any(name in rows for rows in blocks):
                return None
            column = pl.concat(_values(rows, name) for rows in blocks)
        except Exception as error:  # it may hold anything, and only a rule that names it may fail
            return f"A rule cannot read the column `{name}`: {error}"
        if column["value"].estimated_size() > _LONGEST * len(column):
            return f"The column `{name}` averages over {_LONGEST:,} bytes a cell, which is the limit for a rule."
        return column


def _values(rows: Rows, name: str) -> pl.DataFrame:
    ids = rows.ids("article_id", required=False).cast(pl.String).to_frame()
    if name not in rows:
        return ids.with_columns(value=pl.lit(None, _SCHEMA["value"]))
    values = rows.lists(name) if rows.frame[name].dtype.is_nested() else pl.concat_list(rows.texts(name))
    return ids.with_columns(value=values)
