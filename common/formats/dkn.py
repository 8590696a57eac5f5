"""The labelled rows published with DKN (Wang et al. 2018): user, title, label and entities, with no times."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats.grouping import clicks_of
from newsjax.common.formats.parts import needed
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import named, split_rows, text_blocks
from newsjax.common.tabular.rows import Rows
from newsjax.common.tabular.tables import UNTIMED, UNTIMED_END, Tables

_IMPRESSION_ROWS = 4


def recognises(path: Path) -> bool:
    return named(path, "raw_train.txt") is not None


def sources(path: Path) -> list[Path]:
    return [needed(path, "raw_train.txt"), *filter(None, [named(path, "raw_test.txt")])]


def read(path: Path, options: ReadOptions) -> Tables:
    """Deals a user's training rows into small impressions, each of which sees the clicks of those before it.

    The files group rows by label, so the deal follows a digest of user and title. A user's test rows are one
    impression, which sees all their training clicks.
    """
    parts = [_rows(file, options).with_columns(held_out=bool(part)) for part, file in enumerate(sources(path))]
    rows, pair, held_out = pl.concat(parts), ["user_id", "article_id"], pl.col("held_out")
    articles = rows.select("article_id", "title", "entities").sort("article_id", pl.col("entities").list.join("|"))
    distinct = rows.group_by(*pair, "held_out").agg(pl.col("clicked").any())
    # Such a test row would find itself in its history, whatever its own label.
    kept = distinct.filter(~(held_out & (pl.col("clicked") & ~held_out).any().over(pair)))
    order = _digests(f"{user}\t{article}" for user, article in kept.select(pair).iter_rows())
    turn = pl.int_range(pl.len()).over("user_id", "held_out") // _IMPRESSION_ROWS
    impressions = (
        kept.with_columns(order=order)
        .sort("order", "held_out")
        .with_columns(timestamp=pl.when(held_out).then(UNTIMED_END).otherwise(turn + UNTIMED))
        .group_by("user_id", "timestamp", "held_out", maintain_order=True)
        .agg("clicked", candidates="article_id")
        .with_row_index("impression_id", 1)
    )
    counts = {
        "repeated rows": len(rows) - len(distinct),
        "test rows on an article that the user clicked in training": len(distinct) - len(kept),
    }
    articles = articles.unique("article_id", keep="last", maintain_order=True)
    return Tables("dkn", articles, clicks_of(impressions), impressions, counts=counts)


def _digests(texts: Iterable[str]) -> pl.Series:
    return pl.Series([hashlib.blake2b(text.encode(), digest_size=8).hexdigest() for text in texts], dtype=pl.String)


def _rows(file: Path, options: ReadOptions) -> pl.DataFrame:
    frames = []
    for frame in split_rows(file, text_blocks(file, options.encoding), "\t", 4):
        rows = Rows(file, frame.rename({"0": "user_id", "1": "title", "2": "label", "3": "entities"}), options)
        title, clicked = rows.texts("title"), rows.flags("label")
        rows.refuse(clicked.is_null(), "label", "is empty. Write 1 or 0")
        entities = rows.texts("entities").str.extract_all(r"(^|;)\s*\d+:")
        columns = {
            "user_id": rows.ids("user_id"),
            "article_id": _digests(title.fill_null("")),
            "title": title,
            "clicked": clicked,
            "entities": entities.list.eval(pl.element().str.strip_chars(";: ").unique(maintain_order=True)),
        }
        frames.append(pl.DataFrame(columns))
    if not sum(map(len, frames)):
        raise UserError(f"{file} has no rows. Each holds a user, a title, a label and entities, separated by tabs.")
    return pl.concat(frames)
