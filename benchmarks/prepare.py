"""Time and peak memory of preparing a log: reading it, building it and writing the cache.

    python -m benchmarks.prepare        synthetic files shaped like Adressa and MIND-large, at a tenth and at full size
    python -m benchmarks.prepare DIR    a real log; against polars reading and sorting it, if it has events.parquet

Each figure comes from a process of its own, with an empty cache. `prepare` leaves imports out; `from cache` is a
whole process, from its start to its end.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.generated_logs import write_clicks, write_mind
from newsjax.common.log.cache import open_log
from newsjax.common.read_options import ReadOptions

# Name: the writer, its full size, and the file of requests that is opened with the log.
SHAPES = {
    "clicks": (write_clicks, 35_000_000, ""),
    "mind": (write_mind, 2_000_000, "test/behaviors.tsv"),
}
_REOPEN = """
import pathlib, sys
from newsjax.common.log.cache import open_log
from newsjax.common.read_options import ReadOptions
open_log(sys.argv[1], ReadOptions(), pathlib.Path(sys.argv[1], sys.argv[2]) if sys.argv[2] else None)
"""


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def measure(folder: Path, requests: str, repeats: int) -> str:
    """One line of figures. Times are the best of `repeats`; memory is the first preparation's peak."""

    seconds, peaks, reopened, sorts = [], [], [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NEWSJAX_CACHE"] = cache
            start = time.perf_counter()
            log = open_log(str(folder), ReadOptions(), folder / requests if requests else None)
            seconds.append(time.perf_counter() - start)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", _REOPEN, folder, requests], check=True)
            reopened.append(time.perf_counter() - start)
        if (folder / "events.parquet").exists():
            start = time.perf_counter()
            pl.read_parquet(folder / "events.parquet").sort("user_id", "timestamp")
            sorts.append(time.perf_counter() - start)
    line = (
        f"{folder.name}: {len(log.clicks.item):,} clicks, {len(log.users) - 1:,} users, "
        f"{len(log.impressions.item):,} candidates | prepare {min(seconds):.2f} s, {peaks[0] / 2**30:.2f} GiB | "
        f"from cache {min(reopened):.2f} s"
    )
    if sorts:
        line += f" | polars' read and sort {min(sorts):.2f} s: prepare takes {min(seconds) / min(sorts):.1f}x that"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, help="a log to measure instead of the synthetic ones")
    parser.add_argument("--requests", default="", help="a file of requests inside the folder, to open with it")
    parser.add_argument("--repeats", type=int, default=3, help="for the folder; synthetic logs are prepared once")
    args = parser.parse_args()
    if args.folder:
        print(measure(args.folder, args.requests, args.repeats))
        return
    for name, (write, size, requests) in SHAPES.items():
        for rows in (size // 10, size):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, f"synthetic-{name}-{rows}")
                in_new_process(write, folder, rows)
                print(in_new_process(measure, folder, requests, 1), flush=True)


if __name__ == "__main__":
    main()
