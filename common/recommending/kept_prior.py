"""The freshness term, for narrowing a large pool at each request of a service. No answer's score comes from it."""

import numpy as np

from newsjax.common.features.features import Features
from newsjax.common.log.ledger import Revisions
from newsjax.common.log.lists import Entries
from newsjax.common.log.requests import Requests, from_nobody
from newsjax.common.log.splits import NEVER
from newsjax.common.modeling.scorer import FinalScorer, Scorer

KEPT = 10_000  # milliseconds


class KeptPrior(Scorer):
    """An article's term is kept for a few seconds, unless something has happened to it. For one request at a time."""

    def __init__(self, features: Features) -> None:
        self._term, self._ledger = FinalScorer(features, None), features.clock.ledger
        self._revisions = Revisions(self._ledger)
        self._since = self._latest = -NEVER  # an earlier request must not get what a later one saw
        self._scores, self._touched = np.zeros(0, np.float32), set[int]()
        self._ledger.followers.append(self._follow)

    def score(self, requests: Requests) -> np.ndarray:
        time, item = int(requests.time[0]), requests.item
        if self._revisions() is not None or not self._latest <= time <= self._since + KEPT:
            self._since, self._scores = time, np.full(len(self._ledger.items), np.nan, np.float32)
            self._touched.clear()
        self._scores[list(self._touched)] = np.nan
        if len(missing := item[np.isnan(self._scores[item])]):
            self._scores[missing] = self._term.score(from_nobody(requests.time, [missing]))
        self._latest = time
        return self._scores[item]

    def _follow(self, _: str, gained: Entries) -> None:
        self._touched.update(gained["item"].tolist())
