"""Inner-product search over article vectors, with FAISS: exact for small pools, approximate for large."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from etils import epath

from newsjax.common.errors import LOG
from newsjax.common.storage import write_whole

MOST_EXACT = 50_000
_RECALL_AT = 100
_RECALL = 0.97
_KEPT = 4  # index files in a workdir


def build_index(vectors: np.ndarray, sample_queries: Callable[[], np.ndarray]) -> faiss.Index:
    """A large pool gets inverted lists, and as many are probed as it takes to keep recall on real queries."""
    count, width = vectors.shape
    if count <= MOST_EXACT:
        exact = faiss.IndexFlatIP(width)
        exact.add(vectors)
        return exact
    lists = 2 * math.isqrt(count)
    index: Any = faiss.index_factory(width, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.max_points_per_centroid = 10, 64
    index.train(vectors)
    index.add(vectors)
    queries = sample_queries()
    # By score, not by id: articles with equal vectors may be swapped freely.
    needed = faiss.knn(queries, vectors, _RECALL_AT, faiss.METRIC_INNER_PRODUCT)[0][:, -1:]
    needed -= 1e-6 * np.abs(needed)
    while index.nprobe < lists and (index.search(queries, _RECALL_AT)[0] >= needed).mean() < _RECALL:
        index.nprobe = math.ceil(index.nprobe * 1.25)
    return index


def saved_index(folder: epath.Path, key: str, build: Callable[[], faiss.Index]) -> faiss.Index:
    """`key` names the weights and the articles, so a stale index is never found. A damaged one is built again."""
    for file in folder.glob(f"{key}-*.faiss"):
        content = file.read_bytes()
        if file.stem == f"{key}-{zlib.crc32(content)}":
            return faiss.deserialize_index(np.frombuffer(content, np.uint8))
    index = build()
    content = faiss.serialize_index(index).tobytes()
    try:
        folder.mkdir(exist_ok=True)
        for old in sorted(folder.glob("*.faiss"), key=lambda file: -file.stat().mtime)[_KEPT - 1 :]:
            old.unlink(missing_ok=True)
        write_whole(folder / f"{key}-{zlib.crc32(content)}.faiss", content)
    except OSError as error:
        LOG.warning("The index was not saved, so it will be built again next time: %s", error)
    return index
