"""Scores any requests with a neural model: each article is encoded once, and blocks have fixed shapes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from newsjax.common.batches.batch import Batch, Fields, assemble
from newsjax.common.features.features import Features
from newsjax.common.log.ledger import Revisions
from newsjax.common.log.ragged import row_numbers, spans
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.modeling import devices
from newsjax.common.modeling.model import Model
from newsjax.common.modeling.scorer import Scorer
from newsjax.common.modeling.tuned_text import with_vectors

_ARTICLES = 256  # encoded at a time on each device
_WIDTHS = (2, 8, 12, 16, 24, 32, 40, 52, 64, 104, 128)
_TOLERATED = 1.6  # times the cost at the best width
_REQUEST_COST = 16  # in candidates: what it costs to start another row
_BLOCK_COST = 100  # likewise, another block
_LARGE_BLOCK = 20_480  # candidates a device
_SPARE_ITEMS = 10_000
_SMALL_SHAPE = (8, 64)  # for a few requests, such as one reader's
_SERVING_SHAPES = ((1, 128), (3, 128), (8, 104), (16, 24))  # one list, finalists, lists that wait together, reasons


class Weights(NamedTuple):
    params: Any
    tables: Mapping[str, Any]


class NeuralScorer(Scorer):
    """Compiles once. `load` gives it weights, and may be called again."""

    def __init__(self, model: Model, features: Features, logit_offset: float, logged_position: bool) -> None:
        self.model, self._features = model, features
        self._offset, self._logged_position = np.float32(logit_offset), logged_position
        self._devices = jax.local_device_count()
        self._small_shapes = [_SMALL_SHAPE]
        self._widths: set[int] = set()
        self._lock = threading.RLock()  # the catalogue is filled, and donated, as articles are needed
        reads_texts = features.needs.channels != (features.clock.log.target,)
        self._items = len(features.clock.log.items) if reads_texts else features.clock.log.articles_end
        self._revisions = Revisions(features.clock.ledger)

        def apply(weights: Weights, method: str, *inputs: Any, **options: Any) -> Any:
            return model.apply({"params": weights.params}, weights.tables, *inputs, method=method, **options)

        def encode(weights: Weights, articles: Fields, items: jax.Array) -> Any:
            encoded = apply(weights, "encode_articles", with_vectors(features, weights.params, articles), train=False)
            return jax.lax.all_gather((encoded, items), devices.AXIS, tiled=True)

        def store(catalogue: Any, encoded: Any, items: jax.Array) -> Any:
            return jax.tree.map(lambda old, new: old.at[items].set(new), catalogue, encoded)

        self._encode = devices.on_local_devices(encode)
        self._store = devices.on_local_devices(store, donate_argnums=0)
        self._logits = devices.on_local_devices(lambda w, *inputs: apply(w, "score", *inputs, train=False).logits)
        self._channels = devices.on_local_devices(
            lambda w, *inputs: apply(w, "score", *inputs, train=False).channel_weights or {}
        )
        self._users = devices.on_local_devices(lambda w, *inputs: apply(w, "encode_user", *inputs))

    def load(self, weights: Weights | None) -> None:
        """Takes replicated weights, or with None lets go of them and of the encoded articles."""
        with self._lock:
            self._weights, self._catalogue, self._encoded = weights, None, np.zeros(self._items, bool)

    def get_ready(self, requests: Requests) -> None:
        """For a service: encodes one request's candidates, and compiles shapes that only many requests pay for."""
        self._make_room()
        self._encode_missing(requests.item)
        self._small_shapes = [_SMALL_SHAPE, *_SERVING_SHAPES]
        for height, width in self._small_shapes:
            row = requests.offering(np.array([0, width]), np.resize(requests.item, width))
            self._score(concatenate([row] * height * self._devices))

    def score(self, requests: Requests) -> np.ndarray:
        hosts, host = jax.process_count(), jax.process_index()
        if hosts == 1:
            return self._score(requests)
        share = np.arange(len(requests) * host // hosts, len(requests) * (host + 1) // hosts)
        scores = np.zeros(len(requests.item), np.float32)
        scores[spans(requests.offsets[share], requests.offsets[share + 1])[0]] = self._score(requests.take(share))
        return devices.from_every_host(scores).sum(0)

    def channel_weights(self, requests: Requests) -> Mapping[str, np.ndarray]:
        parts = [
            {name: np.broadcast_to(one, real.shape)[real] for name, one in weights.items()}
            for weights, real in self._run(self._channels, requests)
        ]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts) if parts else {}

    def user_vectors(self, requests: Requests) -> np.ndarray:
        """[requests, D] for an IndexableModel."""
        one_each = requests.offering(np.arange(len(requests) + 1), np.zeros(len(requests), np.int32))
        return np.concatenate(
            [vectors[real[:, 0]] for vectors, real in self._run(self._users, one_each)], dtype=np.float32
        )

    def article_vectors(self, items: np.ndarray) -> np.ndarray:
        """[items, D] for an IndexableModel."""
        with self._lock:
            self._encode_missing(items)
            return self.model.article_vectors(devices.first_copy(self._catalogue))[items].astype(np.float32)

    def _score(self, requests: Requests) -> np.ndarray:
        parts = [logits[real] for logits, real in self._run(self._logits, requests)]
        return np.concatenate([np.zeros(0, np.float32), *parts]) + self._offset

    def _run(self, function: Callable[..., Any], requests: Requests) -> Iterator[tuple[Any, np.ndarray]]:
        """Blocks in order, each with the function's result and the mask of its real candidates."""
        running = None
        for batch, real in self._blocks(requests):
            with self._lock:
                self._encode_missing(batch.candidates, *batch.history.values())
                started = function(self._weights, self._catalogue, self._split(batch)), real
            if running:  # fetched one block late, so that the host and the devices work at the same time
                yield _fetch(*running)
            running = started
        if running:
            yield _fetch(*running)

    def _blocks(self, requests: Requests) -> Iterator[tuple[Batch, np.ndarray]]:
        """A long request takes several rows, so nothing is cut. Signals are held for one block's requests at a time."""
        lengths = np.diff(requests.offsets)
        height, width = self._shape(lengths)
        pieces = -(-lengths // width)
        piece, offsets = spans(np.zeros_like(pieces), pieces)
        owners = row_numbers(offsets)
        held, some = (0, 0), requests
        for start in range(0, len(owners), height):
            rows = np.arange(start, start + height)
            owner = owners.take(rows, mode="clip")
            if owner[-1] >= held[1]:
                new = self._features.with_signals(requests.part(max(owner[0], held[1]), owner[-1] + 1), freshness=False)
                some = concatenate([some.part(len(some) - 1, len(some)), new]) if owner[0] < held[1] else new
                held = owner[0], owner[-1] + 1
            owner = owner - held[0]
            first = some.offsets[owner] + piece.take(rows, mode="clip") * width
            slots = first[:, None] + np.arange(width)
            real = slots < (some.offsets[owner + 1] * (rows < len(owners)))[:, None]
            slots[~real] = -1
            yield assemble(self._features, some, owner, slots, logged_position=self._logged_position), real

    def _shape(self, lengths: np.ndarray) -> tuple[int, int]:
        """A small shape, or a large one. A width that is already compiled serves unless it wastes too much."""
        height, width = _SMALL_SHAPE
        if (-(-lengths // width)).sum() <= 8 * height:
            height, width = min(self._small_shapes, key=lambda shape: self._cost(lengths.tolist(), *shape))
        else:
            costs = {one: int((-(-lengths // one)).sum()) * (one + _REQUEST_COST) for one in _WIDTHS}
            fitting = [one for one in _WIDTHS if one in self._widths and costs[one] <= _TOLERATED * min(costs.values())]
            width = min(fitting or _WIDTHS, key=costs.__getitem__)
            self._widths.add(width)
            height = min(_LARGE_BLOCK // width, 1024)
        return height * self._devices, width

    def _cost(self, lengths: list[int], height: int, width: int) -> int:
        blocks = -(sum(-length // width for length in lengths) // (height * self._devices))
        return blocks * (_BLOCK_COST + height * (width + _REQUEST_COST))

    def _make_room(self) -> None:
        """For the ledger's items and many more, since scoring then compiles again."""
        self._items = len(self._features.clock.ledger.items) * 5 // 4 + _SPARE_ITEMS
        self.load(self._weights)

    def _encode_missing(self, *wanted: np.ndarray) -> None:
        if (rows := self._revisions()) is not None:
            if rows.max() >= self._items:
                self._make_room()
            self._encoded[rows] = False
        if not len(missing := np.concatenate([items[~self._encoded.take(items)] for items in wanted])):
            return
        missing = np.unique(missing)
        size = _ARTICLES * self._devices
        for start in range(0, len(missing), size):
            items = np.resize(missing[start : start + size], size)
            articles = {name: values.take(items, axis=0) for name, values in self._features.articles.items()}
            encoded, places = self._encode(self._weights, *self._split((articles, items)))
            if self._catalogue is None:
                self._catalogue = jax.tree.map(lambda new: devices.zeros(self._items, new), encoded)
            self._catalogue = self._store(self._catalogue, encoded, places)
        self._encoded[missing] = True

    def _split(self, tree: Any) -> Any:
        return jax.tree.map(lambda array: array.reshape(self._devices, -1, *array.shape[1:]), tree)


def _fetch(result: Any, real: np.ndarray) -> tuple[Any, np.ndarray]:
    return jax.tree.map(lambda array: np.asarray(array).reshape(len(real), *array.shape[2:]), result), real
