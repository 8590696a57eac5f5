"""The columns of the articles table that are no features, and so are not in the prepared log. Only rules read them."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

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

_Kept = dict[str, pl.DataFrame | str]  # by plain name: a column as in _SCHEMA, or why no rule can use it


class FurtherColumns:
    """Each file is read once and kept, since an export may be replaced, and a journal's files deleted."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self._later: dict[str, dict[str, list[str]]] = {}  # by article and plain name
        self._names = set[str]()
        for _, lines in journal.contents(options, "articles") if options.journal else ():
            self.extend(lines)

    def read_log(self) -> _Kept:
        """Its files are read at the first call."""
        return self._of_log

    @cached_property
    def _of_log(self) -> _Kept:
        names = {plain_name(name): name for rows, _ in self._blocks() for name in (*rows.unread, *rows.partition)}
        wanted = {plain: name for plain, name in names.items() if plain not in (*_PROSE, "articleid")}
        blocks = list(self._blocks(*wanted.values())) if wanted else []
        return {plain: _column(blocks, name) for plain, name in wanted.items() if any(name in one for one, _ in blocks)}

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
        if isinstance(earlier := self.read_log().get(name), str):
            raise UserError(earlier)
        if earlier is None and name not in self._names:
            return None
        later = pl.DataFrame(
            [list(self._later), [one.get(name) for one in self._later.values()]], _SCHEMA, orient="col"
        )
        return later if earlier is None else pl.concat([earlier, later])

    def _blocks(self, *columns: str) -> Iterator[tuple[Rows, bool]]:
        """Each with whether its rows replace earlier ones whole. Those of data.extras only add columns."""
        options = self._options
        if self._path:
            yield from ((rows, True) for rows in registry.article_rows(Path(self._path).expanduser(), options, columns))
        if options.extras and own_files.places(folder := Path(options.extras).expanduser(), "articles"):
            for file in own_files.files(folder, "articles"):
                yield from ((rows, False) for rows in read_table(file, ("article_id",), columns, options))


def _column(blocks: list[tuple[Rows, bool]], name: str) -> pl.DataFrame | str:
    try:
        column = pl.concat(_values(rows, name) for rows, whole in blocks if whole or name in rows)
    except UserError as error:
        return str(error)
    if column["value"].estimated_size() > _LONGEST * len(column):
        return f"The column `{name}` averages over {_LONGEST:,} bytes a cell, which is the limit for a rule."
    return column


def _values(rows: Rows, name: str) -> pl.DataFrame:
    ids = rows.ids("article_id", required=False).cast(pl.String).to_frame()
    if name not in rows:
        return ids.with_columns(value=pl.lit(None, _SCHEMA["value"]))
    values = rows.lists(name) if rows.frame[name].dtype.is_nested() else pl.concat_list(rows.texts(name))
    return ids.with_columns(value=values)
