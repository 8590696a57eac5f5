"""The optional columns of `Tables`, in one form whatever file they came from."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from newsjax.common.read_options import Kind

ColumnTypes = Mapping[str, pl.DataType]

TEXT, TEXTS = pl.String(), pl.List(pl.String)
ARTICLE_COLUMNS: ColumnTypes = {
    **dict.fromkeys(("title", "abstract", "category", "subcategory", "url"), TEXT),
    "published_at": pl.Int64(),
    **dict.fromkeys(("topics", "entities", "entity_types"), TEXTS),
}
_DTYPES: ColumnTypes = {"continuous": pl.Float32(), "univalent": TEXT, "multivalent": TEXTS}


def field_columns(fields: Mapping[str, Kind], scope: str) -> ColumnTypes:
    """The fields of `scope`, sorted by name."""
    return {name: _DTYPES[fields[name]] for name in sorted(fields) if name.startswith(f"{scope}.")}


def column(frame: pl.DataFrame, name: str, dtype: pl.DataType = TEXT) -> pl.Series:
    """The column as it is, or nulls of `dtype` if it is absent."""
    if name in frame and frame[name].dtype != pl.Null:
        return frame[name]
    return pl.Series(name, dtype=dtype).clear(len(frame))


def flags(frame: pl.DataFrame, name: str) -> np.ndarray:
    """A Boolean column, False where it is null or absent."""
    return column(frame, name, pl.Boolean()).fill_null(False).to_numpy()


def conformed(frame: pl.DataFrame, schema: ColumnTypes) -> pl.DataFrame:
    """Exactly these columns. Empty text, an empty list and NaN become null, as some formats cannot tell them apart."""
    return pl.DataFrame([_blanks_as_null(column(frame, name, dtype).cast(dtype)) for name, dtype in schema.items()])


def _blanks_as_null(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype not in (TEXT, TEXTS):
        return values
    filled = (values.str.len_bytes() if values.dtype == TEXT else values.list.len()) > 0
    return values if filled.all() else pl.select(pl.when(filled).then(values).alias(values.name)).to_series()


def elements(lists: pl.Series) -> pl.Series:
    """All the lists' values, end to end. Chunk by chunk, this copies nothing."""
    return pl.concat(chunk.explode(empty_as_null=False, keep_nulls=False) for chunk in lists.get_chunks())


def lengths(lists: pl.Series) -> np.ndarray:
    """Each list's length, 0 for null."""
    return lists.list.len().fill_null(0).to_numpy().astype(np.int64)
