"""What commands.py needs the library for, kept out of its own process.

python -m benchmarks.in_process requests LOG FILE    writes requests, and prints one of their readers
python -m benchmarks.in_process latency WORKDIR      prints the median time of a recommendation from an open run
"""

import sys
import timeit
from functools import partial

import numpy as np
import polars as pl

import newsjax
from benchmarks.commands import CANDIDATES, REQUESTS
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import RESERVED
from newsjax.common.log.ragged import row_numbers
from newsjax.common.read_options import ReadOptions


def requests(folder: str, file: str) -> str:
    log, rng = open_log(folder, ReadOptions()), np.random.default_rng(0)
    reads = np.argsort(log.clicks.time)[-REQUESTS:].repeat(CANDIDATES)
    columns = {
        "impression_id": np.arange(len(reads)) // CANDIDATES,
        "user_id": log.users["user_id"][row_numbers(log.clicks.offsets)[reads]],
        "timestamp": pl.Series(log.clicks.time[reads]).cast(pl.Datetime("ms")),
        "article_id": log.items["article_id"][rng.integers(RESERVED, log.articles_end, len(reads))],
    }
    (table := pl.DataFrame(columns)).write_parquet(file)
    return str(table["user_id"][0])


def latency(workdir: str) -> str:
    run = newsjax.open_run(workdir)
    users = run.features.log.users["user_id"].drop_nulls().sample(50, seed=0)
    return f"{1000 * np.median([timeit.timeit(partial(run.recommend, user), number=1) for user in users]):.0f} ms"


if __name__ == "__main__":
    print(requests(*sys.argv[2:]) if sys.argv[1] == "requests" else latency(sys.argv[2]))
