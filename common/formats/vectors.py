"""Pretrained vectors: GloVe, word2vec and MIND's entity vectors as text, or a Parquet table."""

from pathlib import Path

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import LINE, first_line, suffix_of, text_blocks
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.table_files import parquet_schema, read_table


def read_vectors(file: Path, keys: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The ascending indices of the `keys` that the file has, and their float32 vectors.

    A key takes its exact match, or else the first that differs only in case. Parquet ids must match exactly.
    """
    wanted = keys.cast(pl.String).to_frame("key").with_row_index().drop_nulls()
    if suffix_of(file) == ".parquet":
        found, width = _from_parquet(file, wanted["key"])
        matched = wanted.join(found.unique("key", keep="last"), on="key")
    else:
        wanted = wanted.with_columns(folded=pl.col("key").str.to_lowercase())
        found, width = _from_text(file, wanted["folded"])
        matched = wanted.join(found, on="folded").sort(pl.col("key") != pl.col("key_right"), LINE)
    matched = matched.unique("index", keep="first").sort("index")
    vectors = matched["vector"].explode().to_numpy().reshape(len(matched), width)
    return matched["index"].to_numpy().astype(np.int64), vectors.astype(np.float32)


def _checked(rows: Rows, vectors: pl.Series, width: int) -> pl.Series:
    numbers = vectors.cast(pl.List(pl.Float32), strict=False)
    finite = numbers.list.eval(pl.element().is_finite()).list.sum()
    bad = ((numbers.list.len() != width) | (finite != width)).fill_null(True)
    rows.refuse(bad, "key", f"does not have {width} finite numbers, as a vector here must: mend or remove the row")
    return numbers.alias("vector")


def _from_parquet(file: Path, keys: pl.Series) -> tuple[pl.DataFrame, int]:
    schema = parquet_schema(file)
    lists = [name for name, kind in schema.items() if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric()]
    others = [name for name in schema if name not in lists]
    lists = [name for name in lists if plain_name(name) == "vector"] or lists
    ids = [name for name in others if plain_name(name) in ("id", "articleid")] or others
    if len(ids) != 1 or len(lists) != 1:
        raise UserError(f"{file} needs two columns: id (or article_id), and one list of numbers, such as vector.")
    frames, width = [], 0
    options = ReadOptions(columns={"key": ids[0], "vector": lists[0]})
    for rows in read_table(file, ("key", "vector"), (), options, parquet_rows=50_000):
        if rows.frame.is_empty():
            raise UserError(f"{file} holds no vectors.")
        vectors = rows.frame["vector"].cast(pl.List(pl.Float32))
        width = width or vectors.list.len()[0] or 1
        frame = pl.DataFrame([rows.ids("key").cast(pl.String), _checked(rows, vectors, width)])
        frames.append(frame.filter(pl.col("key").is_in(keys.implode())))
    return pl.concat(frames), width


def _from_text(file: Path, folded: pl.Series) -> tuple[pl.DataFrame, int]:
    """Numbers are parsed only in the lines that are wanted, and in a block's last, which shows a cut-off file."""
    if suffix_of(file) == ".bin":
        raise UserError(f"{file} is binary. Save the vectors as text: a key and its numbers on each line.")
    head = first_line(file, "utf-8").split()
    counted = len(head) == 2 and all(cell.isdecimal() for cell in head)  # word2vec's "rows width"
    width = int(head[1]) if counted else len(head) - 1
    if width < 1:
        raise UserError(f"{file} does not begin with a key and its numbers, separated by spaces or tabs.")
    frames, total = [], 0
    for first, text in text_blocks(file, "utf-8"):
        lines = pl.Series("text", text.replace("\t", " ").split("\n")).str.strip_chars(" ").to_frame()
        lines = lines.with_row_index(LINE, first).filter(pl.col("text") != "").slice(int(counted and not total))
        total += len(lines)
        wanted = pl.col("text").str.extract("^[^ ]*", 0).str.to_lowercase().is_in(folded.implode())
        frames.append(_parse(file, lines.filter(wanted | (pl.col(LINE) == pl.col(LINE).max())), width))
    if counted and total < int(head[0]):
        raise UserError(f"{file} announces {head[0]} vectors, but has {total}: it is cut off.")
    return pl.concat(frames), width


def _parse(file: Path, lines: pl.DataFrame, width: int) -> pl.DataFrame:
    cells = pl.col("text").str.replace_all("  +", " ").str.split(" ")
    frame = lines.select(LINE, key=cells.list.first(), cells=cells.list.slice(1))
    # A few of GloVe's keys hold spaces, as in "at name@domain.com". They are no one word's vector.
    is_number = pl.col("cells").list.first().cast(pl.Float32, strict=False).is_not_null()
    frame = frame.filter(is_number | (pl.col("cells").list.len() <= width))
    vectors = _checked(Rows(file, frame, ReadOptions()), frame["cells"], width)
    return frame.select(LINE, "key", vectors, folded=pl.col("key").str.to_lowercase())
