"""Ranks the live, unread articles for each reader, under an editor's rules, and says why."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.evaluation.evaluate import finite_scores, probability
from newsjax.common.log.log import SHOWN
from newsjax.common.log.ragged import padded, spans
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import FinalScorer
from newsjax.common.recommending import phrases
from newsjax.common.recommending.audience import Audience
from newsjax.common.recommending.candidates import AT_ONCE, Candidates, most_reads, unread
from newsjax.common.recommending.eligible import Eligible, Further
from newsjax.common.recommending.kept_prior import KeptPrior
from newsjax.common.recommending.picking import most_allowed, pick
from newsjax.common.recommending.reasons import reasons
from newsjax.common.recommending.related import related
from newsjax.common.recommending.rules import Rules
from newsjax.common.recommending.shortlister import Shortlister
from newsjax.common.tabular.tables import person

_RETRIEVED = 300
_WIDENING = 4  # times, when a cap leaves a shortlist too few


class Picks(NamedTuple):
    requests: Requests  # with each one's picks in order, and their logits as the column `score`
    pool: np.ndarray  # all that was live
    unjudged: np.ndarray  # whether each pick has its place from how much it was shown, and not from the model


class Recommender:
    def __init__(
        self, scorer: FinalScorer, further: Further = lambda column: None, renamed: Mapping[str, str] | None = None
    ) -> None:
        self._scorer, self._features = scorer, scorer.features
        self._prior: KeptPrior | None = None
        self._eligible = Eligible(scorer.features, further, renamed or {})

    def follow(self) -> None:
        """For a service, which asks often, and whose ledger grows."""
        self._features.pools.following = True
        if self._features.encoding.freshness:
            self._prior = KeptPrior(self._features)

    def tables(
        self, audience: Audience, k: int, rules: Rules, retriever: Shortlister | None = None
    ) -> Iterator[pl.DataFrame]:
        """Chunks of user_id, rank, article_id, title, score and reason."""
        people, done = person(audience.keys), 0
        for picks in self.picks(audience, k, rules, retriever):
            best = picks.requests
            table = self._table(best, probability(best.columns["score"]), self.reasons(picks))
            yield table.insert_column(0, people[done + best.owners()].rename("user_id"))
            done += len(best)

    def picks(self, audience: Audience, k: int, rules: Rules, retriever: Shortlister | None = None) -> Iterator[Picks]:
        """The readers in order and in chunks."""
        _check(k)
        live = self._eligible.live(audience.time)
        pool = self._eligible.among(live, rules, audience.time)
        wanted = min(k, most_allowed(self._features, pool, rules.per_category)) if rules.per_category else 0
        judged = 0 if retriever else Candidates.of_model(self._features).judged

        def chosen(readers: Audience, size: int) -> Iterator[Picks]:
            done = 0
            for offered, scores in self._scored(readers, pool, size, retriever):
                best = pick(self._features, offered, scores, k, rules)
                fewest = int(np.diff(offered.offsets).min())
                if np.diff(best.offsets).min() < wanted and max(size, fewest) < len(pool):
                    again = replace(readers, keys=readers.keys[done : done + len(offered)])
                    yield from chosen(again, _WIDENING * max(size, fewest))
                else:
                    yield Picks(best, live, _beyond(judged, offered, best))
                done += len(offered)

        return chosen(audience, size_for(k, rules))

    def reasons(self, picks: Picks) -> list[str]:
        best, words = picks.requests, reasons(self._scorer, picks.requests, picks.pool)
        if len(places := np.flatnonzero(picks.unjudged)):
            shown = phrases.events(self._features.clock, SHOWN, best.item[places], best.time[best.owners()[places]])
            for place, said in zip(places.tolist(), shown, strict=True):
                words[place] = said or phrases.NO_CAUSE
        return words

    def related(self, article: str, time: int, k: int, rules: Rules) -> pl.DataFrame:
        """rank, article_id, title, score and reason."""
        _check(k)
        pool = self._eligible.among(self._eligible.live(time), rules, time)
        best, words = related(self._features, article, pool, time, k, rules)
        return self._table(best, best.columns["score"].astype(np.float64), words)

    def _table(self, best: Requests, scores: np.ndarray, words: list[str]) -> pl.DataFrame:
        rank = spans(np.ones(len(best), np.int64), 1 + np.diff(best.offsets))[0]
        articles = self._features.clock.ledger.items.select("article_id", "title")[best.item]
        return pl.DataFrame(
            {"rank": rank, **articles.to_dict(), "score": scores, "reason": pl.Series(words, dtype=pl.String)}
        )

    def _scored(
        self, audience: Audience, pool: np.ndarray, size: int, retriever: Shortlister | None
    ) -> Iterator[tuple[Requests, np.ndarray]]:
        features = self._features
        if not retriever or not len(pool):
            candidates = Candidates.of_model(features, size)
            candidates = replace(candidates, pool=pool, prior=self._prior or candidates.prior)
            for offered in candidates.offered(audience.requests(features)):
                yield offered, candidates.scores(self._scorer, offered)
            return
        size = max(_RETRIEVED, size)
        step = max(AT_ONCE // min(4 * size, len(pool)), 1)
        for start in range(0, len(audience.keys), step):
            readers = replace(audience, keys=audience.keys[start : start + step])
            requests = readers.requests(features)
            items = retriever.shortlist(readers, features.log, pool, size + most_reads(features, requests))
            offered = unread(features, requests, items, np.full(len(requests), size))
            yield offered, finite_scores(self._scorer, offered)


def _beyond(judged: int, offered: Requests, best: Requests) -> np.ndarray:
    """Whether each pick came after its request's first so many candidates. With 0, none did."""
    if not judged:
        return np.zeros(len(best.item), bool)
    first_RN = padded(offered.item, offered.offsets[:-1], offered.offsets[1:], judged)
    return (first_RN[best.owners()] != best.item[:, None]).all(1)


def size_for(k: int, rules: Rules) -> int:
    """The least that a shortlist must hold. Diversity needs a choice."""
    return 2 * k if rules.diversity else k


def _check(k: int) -> None:
    if k < 1:
        raise UserError(f"--k is {k}, but must be at least 1.")
