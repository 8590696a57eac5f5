"""One log, however it is saved, gives the same batches."""

import gzip

import jax
import numpy as np
import polars as pl
import pytest

from newsjax.common.batches.shards import Sharder
from newsjax.common.log.cache import open_log
from newsjax.common.read_options import ReadOptions
from tests.logs import sampler_of, targets_of

FIELDS = ("article.title", "article.profile", "user.user_id", "context.hour", "candidate.position", "candidate.signals")


def in_days(table, stem):
    stem.mkdir()
    for number, rows in enumerate(table.iter_slices(len(table) // 3 + 1)):
        rows.write_csv(stem / f"day{number}.csv")


WRITERS = {
    "parquet": lambda table, stem: table.write_parquet(f"{stem}.parquet"),
    "jsonl": lambda table, stem: table.write_ndjson(f"{stem}.jsonl"),
    "tsv": lambda table, stem: table.write_csv(f"{stem}.tsv", separator="\t"),
    "gzip": lambda table, stem: stem.with_suffix(".csv.gz").write_bytes(gzip.compress(table.write_csv().encode())),
    "spreadsheet": lambda table, stem: table.rename(lambda name: name.replace("_", " ").title()).write_csv(
        f"{stem}.csv", separator=";", include_bom=True, line_terminator="\r\n"
    ),
    "days": in_days,
}


def batches(folder):
    targets = targets_of(open_log(str(folder), ReadOptions()), FIELDS, unknown_rate=0.1)
    sharder = Sharder(sampler_of(targets), targets.features, 2)
    return [sharder.shards(1, step, [0, 1]) for step in (0, 1, 99)]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(WRITERS)))
def test_any_format_and_row_order_gives_the_same_batches(site, tmp_path, seed, kind):
    for file in site.glob("*.csv"):
        table = pl.read_csv(file, infer_schema=False).sample(fraction=1, shuffle=True, seed=seed)
        WRITERS[kind](table, tmp_path / file.stem)
    jax.tree.map(np.testing.assert_array_equal, batches(tmp_path), batches(site))
