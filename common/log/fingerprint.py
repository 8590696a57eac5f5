"""A hash of a log's content. It reads values alone, so no library's layout or version can change it."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from newsjax.common.log.columns import elements, lengths
from newsjax.common.log.log import Log

_TEXT_BLOCK = 1 << 16


def fingerprint(log: Log) -> str:
    """Covers all that models can see, and nothing of how it was read: not the format, its feedback or the counts."""
    parts: list[np.ndarray | pl.Series] = [*log.items, *log.users]
    for record in (*log.channels.values(), log.reads, log.impressions):
        for value in vars(record).values():
            parts.extend(value if isinstance(value, pl.DataFrame) else [value])
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        digests = list(pool.map(_digest, parts))
    return hashlib.sha256(json.dumps([list(log.channels), sorted(log.fields.items()), digests]).encode()).hexdigest()


def _digest(values: np.ndarray | pl.Series) -> str:
    digest = hashlib.sha256()
    for array in _arrays(values):
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def _arrays(values: np.ndarray | pl.Series) -> Iterator[np.ndarray]:
    if isinstance(values, np.ndarray):
        yield values
        return
    yield np.packbits(values.is_null().to_numpy())
    values = values.drop_nulls()
    if values.dtype == pl.List:
        yield lengths(values)
        yield from _arrays(elements(values))
    elif values.dtype == pl.String:
        yield values.str.len_bytes().to_numpy().astype(np.uint32)
        for start in range(0, len(values), _TEXT_BLOCK):
            yield np.frombuffer(values.slice(start, _TEXT_BLOCK).str.join().cast(pl.Binary).item(), np.uint8)
    else:
        yield values.to_numpy() + 0  # -0.0 becomes 0.0
