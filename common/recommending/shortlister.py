"""The first of the two stages: narrows the live pool to a shortlist."""

import hashlib
from typing import Any

import numpy as np
import polars as pl
from etils import epath

from newsjax.common.features.features import Features
from newsjax.common.log.ids import rows_of
from newsjax.common.log.log import PADDING, UNKNOWN, Log
from newsjax.common.modeling.neural_scorer import NeuralScorer
from newsjax.common.recommending.audience import Audience

_SAMPLE_READERS = 300


class Shortlister:
    """An IndexableModel's scorer over its own reading of the log. `weights_name` tells its weights from any other."""

    def __init__(self, scorer: NeuralScorer, features: Features, indexes: epath.Path, weights_name: str) -> None:
        self.features, self._scorer, self._folder, self._name = features, scorer, indexes, weights_name
        self._open: tuple[str, Any] = ("", None)

    def shortlist(self, audience: Audience, log: Log, pool: np.ndarray, size: int) -> np.ndarray:
        """[readers, size] items of `pool`, which are rows of `log`, best first; PADDING where the search ran out."""
        queries = self._scorer.user_vectors(audience.requests(self.features))
        found = self._index(audience, log, pool).search(queries, min(size, len(pool)))[1]
        return np.where(found >= 0, pool[found], PADDING)

    def _index(self, audience: Audience, log: Log, pool: np.ndarray) -> Any:
        from newsjax.common.recommending.index import build_index, saved_index  # FAISS takes a while to import

        own = self.features.clock.log
        key = hashlib.sha256(f"{self._name} {own.fingerprint} {log.fingerprint}".encode() + pool.tobytes()).hexdigest()[
            :16
        ]

        def sample_queries() -> np.ndarray:
            keys: pl.Series = own.users["user_id"].sample(min(_SAMPLE_READERS, len(own.users)), seed=0)
            return self._scorer.user_vectors(Audience(keys, audience.time).requests(self.features))

        def build() -> Any:
            items = rows_of(log.items["article_id"][pool], own.items["article_id"], UNKNOWN)
            return build_index(self._scorer.article_vectors(items), sample_queries)

        if self._open[0] != key:
            self._open = key, saved_index(self._folder, key, build)
        return self._open[1]
