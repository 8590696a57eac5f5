"""A step's shards as one padded buffer: one transfer, and a few shapes to compile for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from newsjax.common.batches.shards import Shard


class Header(NamedTuple):
    """Inputs, not constants, so that runs which differ only in these share compiled code."""

    seed: Any
    step: Any
    learning_rate: Any


class Layout(NamedTuple):
    """Where each array of a shard lies in the buffer. It is hashable, and a step compiles once for each."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]
    floats: tuple[bool, ...]


def sizes_of(shards: Sequence[Shard]) -> np.ndarray:
    """The most articles in a shard, then the most rows of each table, by name."""
    return np.max([[_articles(shard), *map(len, jax.tree.leaves(shard.rows))] for shard in shards], 0)


def layout_of(shard: Shard, capacity: Sequence[int]) -> Layout:
    """For shards like this one, padded to `capacity`, which is ordered as `sizes_of` is."""
    leaves, structure = jax.tree.flatten((Header(0, 0, 0.0), shard))
    grown = [*capacity[1:], *[capacity[0]] * len(shard.articles)]
    shapes = [np.shape(leaf) for leaf in leaves]
    for index, length in enumerate(grown, len(Header._fields)):
        shapes[index] = (length, *shapes[index][1:])
    return Layout(structure, tuple(shapes), tuple(np.asarray(leaf).dtype.kind == "f" for leaf in leaves))


def pack(shards: Sequence[Shard], header: Header, layout: Layout) -> np.ndarray:
    """[devices, size] int32."""
    sizes = [math.prod(shape) for shape in layout.shapes]
    buffers = np.zeros((len(shards), sum(sizes)), np.int32)
    for buffer, shard in zip(buffers, shards, strict=True):
        start, floats = 0, buffer.view(np.float32)
        for leaf, size, is_float in zip(jax.tree.leaves((header, shard)), sizes, layout.floats, strict=True):
            flat = np.ravel(leaf)
            (floats if is_float else buffer)[start : start + len(flat)] = flat
            start += size
    return buffers


def unpack(buffer: jax.Array, layout: Layout) -> tuple[Header, Shard]:
    leaves, start = [], 0
    for shape, is_float in zip(layout.shapes, layout.floats, strict=True):
        leaf = buffer[start : start + math.prod(shape)].reshape(shape)
        leaves.append(leaf.view(np.float32) if is_float else leaf)
        start += leaf.size
    return layout.structure.unflatten(leaves)


def _articles(shard: Shard) -> int:
    return max(map(len, shard.articles.values()), default=0)
