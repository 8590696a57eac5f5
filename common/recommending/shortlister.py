"""The first of the two stages: narrows the live pool to a shortlist."""

import hashlib
import threading
from typing import Any

import numpy as np
import polars as pl
from etils import epath

from newsjax.common.log.ids import rows_of
from newsjax.common.log.log import PADDING, UNKNOWN, Log
from newsjax.common.log.requests import from_nobody
from newsjax.common.modeling.neural_scorer import NeuralScorer
from newsjax.common.modeling.scorer import FinalScorer
from newsjax.common.recommending.audience import Audience

_SAMPLE_READERS = 300


class Shortlister:
    """An IndexableModel's scorer over its own reading of the log. `weights_name` tells its weights from any other."""

    def __init__(self, scorer: FinalScorer, model: NeuralScorer, indexes: epath.Path, weights_name: str) -> None:
        self.features, self._scorer, self._model = scorer.features, scorer, model
        self._folder, self._name = indexes, weights_name
        self._lock = threading.Lock()
        self._open: tuple[str, Any] = ("", None)

    def shortlist(self, audience: Audience, log: Log, pool: np.ndarray, size: int) -> np.ndarray:
        """[readers, size] items of `pool`, which are rows of `log`, best first; PADDING where the search ran out."""
        queries = self.user_vectors(audience)
        found = self._index(audience, log, pool).search(queries, min(size, len(pool)))[1]
        return np.where(found >= 0, pool[found], PADDING)

    def user_vectors(self, audience: Audience) -> np.ndarray:
        """With freshness on, they end in a one, which meets the articles' term."""
        vectors = self._model.user_vectors(audience.requests(self.features))
        if not self.features.encoding.freshness:
            return vectors
        return np.column_stack([self._scorer.calibration.weight * vectors, np.ones(len(vectors), np.float32)])

    def article_vectors(self, items: np.ndarray, time: int) -> np.ndarray:
        """With freshness on, they end in that term as of `time`."""
        vectors = self._model.article_vectors(items)
        if not self.features.encoding.freshness:
            return vectors
        return np.column_stack([vectors, self.features.freshness(from_nobody(np.array([time]), [items]))])

    def _index(self, audience: Audience, log: Log, pool: np.ndarray) -> Any:
        from newsjax.common.recommending.index import build_index, saved_index  # FAISS takes a while to import

        own = self.features.clock.log
        moment = audience.time if self.features.encoding.freshness else ""
        names = f"{self._name} {own.fingerprint} {log.fingerprint}{moment}"
        key = hashlib.sha256(names.encode() + pool.tobytes()).hexdigest()[:16]

        def sample_queries() -> np.ndarray:
            keys: pl.Series = own.users["user_id"].sample(min(_SAMPLE_READERS, len(own.users)), seed=0)
            return self.user_vectors(Audience(keys, audience.time))

        def build() -> Any:
            items = rows_of(log.items["article_id"][pool], own.items["article_id"], UNKNOWN)
            return build_index(self.article_vectors(items, audience.time), sample_queries)

        with self._lock:
            if self._open[0] != key:
                self._open = key, saved_index(self._folder, key, build)
            return self._open[1]
