"""The machine's matrix-product rate, the metrics, and the approximate index, on synthetic input. It prints JSON.

python -m benchmarks.parts
"""

import json
import time
import timeit
from collections.abc import Callable
from functools import partial

import faiss
import jax
import numpy as np

from newsjax.common.evaluation.evaluate import Scored, summarise
from newsjax.common.log.ragged import offsets_of
from newsjax.common.recommending.index import build_index

RNG = np.random.default_rng(0)


def seconds(work: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat))


def products() -> dict[str, str]:
    matrix, square = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: x @ x)
    taken = seconds(lambda: square(matrix).block_until_ready(), 9)
    return {"a large float32 product": f"{2 * 2048**3 / taken / 1e9:.0f} GFLOP/s"}


def metrics() -> dict[str, str]:
    offsets = offsets_of(RNG.geometric(1 / 36, 73_000) + 1)
    scored = Scored(RNG.random(offsets[-1], np.float32), RNG.random(offsets[-1]) < 0.04, offsets, np.zeros(0))
    taken = seconds(lambda: summarise(scored, 0.5, ()))
    return {f"all metrics of 73,000 impressions, {offsets[-1]:,} candidates": f"{taken:.2f} s"}


def index() -> dict[str, str]:
    """Vectors of 32 numbers around 300 topics, with as much spread inside a topic as between topics."""
    topics = RNG.standard_normal((300, 32), np.float32)

    def vectors(count: int) -> np.ndarray:
        return topics[RNG.integers(len(topics), size=count)] + RNG.standard_normal((count, 32), np.float32)

    articles, queries, exact = vectors(1_000_000), vectors(300), faiss.IndexFlatIP(32)
    exact.add(articles)
    start, built = time.perf_counter(), build_index(articles, lambda: vectors(300))
    figures = {"index of a million articles: building": f"{time.perf_counter() - start:.0f} s"}
    pairs = zip(*(one.search(queries, 100)[1] for one in (built, exact)), strict=True)
    figures["its recall@100 on new readers"] = f"{np.mean([np.isin(*pair).mean() for pair in pairs]):.3f}"
    for label, batches in (("one reader at a time", queries[:50, None]), ("300 readers at once", queries[None])):
        quick, slow = (seconds(partial(_search, one, batches)) for one in (built, exact))
        figures[f"its speed over exact search, {label}"] = f"{slow / quick:.0f}x"
    return figures


def _search(index: faiss.Index, batches: np.ndarray) -> None:
    for batch in batches:
        index.search(batch, 100)


if __name__ == "__main__":
    print(json.dumps(products() | metrics() | index()))
