"""One device's share of a step: each distinct article and embedding row once, and indices into them."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from newsjax.common.batches.batch import Batch, Fields, assemble
from newsjax.common.batches.sampler import Sampler
from newsjax.common.features.features import Features
from newsjax.common.log.log import RESERVED, UNKNOWN

_DROPPING = 2  # a stream of the seed
_ALWAYS = np.arange(RESERVED, dtype=np.int32)


class Lesson(NamedTuple):
    """What the loss needs beside the model's logits."""

    labels_BC: Any
    offsets_BC: Any  # added to the logits: the freshness term and the sampler's correction
    piece_B: Any  # see `Draw`


class Shard(NamedTuple):
    """`rows` and `articles` vary in length from step to step; zeros pad them harmlessly."""

    rows: Fields  # by vocabulary: the table rows that the ids below now index
    articles: Fields  # [A, width] by field
    batch: Batch
    lesson: Lesson


class Sharder:
    """Every host draws the whole batch, which is cheap, and builds only its own devices' shards."""

    def __init__(self, sampler: Sampler, features: Features, devices: int) -> None:
        self._sampler, self._features, self._devices = sampler, features, devices
        self._scratch = threading.local()
        self._fields_of: dict[str, list[str]] = defaultdict(list)
        for name, field in features.fields.items():
            if field.vocabulary:
                self._fields_of[field.vocabulary].append(name)

    def shards(self, seed: int, step: int, devices: Sequence[int]) -> list[Shard]:
        requests, owner, places, piece = self._sampler.draw(seed, step)
        salts = np.random.default_rng([seed, _DROPPING, step]).integers(
            2**63, size=len(self._fields_of), dtype=np.uint64
        )
        size = -(-len(owner) // self._devices)
        shards = []
        for device in devices:
            rows = np.arange(device * size, (device + 1) * size)
            real, rows = rows < len(owner), rows % len(owner)
            own, owner_B = np.unique(owner[rows], return_inverse=True)
            share = self._features.with_signals(requests.take(own) if self._devices > 1 else requests)
            slots = np.where(real[:, None] & (places[rows] >= 0), share.offsets[owner_B, None] + places[rows], -1)
            batch = assemble(self._features, share, owner_B, slots, logged_position=True)
            offsets = share.columns["correction"] + self._features.freshness(share)
            labels = share.columns["label"][slots] & (slots >= 0)
            lesson = Lesson(labels.astype(np.float32), offsets[slots], piece[rows] * real)
            shards.append(self._compact(batch, lesson, salts))
        return shards

    def _compact(self, batch: Batch, lesson: Lesson, salts: np.ndarray) -> Shard:
        features = self._features
        items = _distinct([batch.candidates, *batch.history.values()])
        place = self._places("", len(features.clock.log.items))
        place[items] = np.arange(len(items))
        history = {name: place.take(values) for name, values in batch.history.items()}
        batch = batch._replace(history=history, candidates=place.take(batch.candidates))

        articles = {name: values.take(items, axis=0) for name, values in features.articles.items()}
        fields, rows = {**articles, **batch.request, **batch.candidate}, {}
        for (vocabulary, names), salt in zip(sorted(self._fields_of.items()), salts, strict=True):
            ids = _distinct([fields[name] for name in names])
            place = self._places(vocabulary, features.encoding.size(vocabulary))
            if rate := features.needs.tables[vocabulary].unknown_rate:
                place[ids] = UNKNOWN
                ids = ids[(_chance(ids, salt) >= rate) | (ids < RESERVED)]
            place[ids] = np.arange(len(ids))
            fields.update({name: place.take(fields[name]) for name in names})
            rows[vocabulary] = ids
        articles, request, candidate = (
            {n: fields[n] for n in part} for part in (articles, batch.request, batch.candidate)
        )
        return Shard(rows, articles, batch._replace(request=request, candidate=candidate), lesson)

    def _places(self, name: str, size: int) -> np.ndarray:
        """Scratch space that is kept and never cleared, so that a step's cost does not grow with the vocabulary."""
        scratch = vars(self._scratch)
        if name not in scratch:
            scratch[name] = np.empty(size, np.int32)
        return scratch[name]


def _distinct(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Sorted, with PADDING and UNKNOWN always there, so that they keep their numbers."""
    ids = np.concatenate([_ALWAYS, *arrays], axis=None)
    ids.sort()
    return ids[np.append(True, ids[1:] != ids[:-1])]


def _chance(ids: np.ndarray, salt: np.uint64) -> np.ndarray:
    """A hash of each id in [0, 1), so that every device drops the same ids."""
    mixed = (ids.astype(np.uint64) + salt) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(40)) / 2**24
