"""One trained run as a service uses it: it observes, and answers from all that it has observed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.evaluation.evaluate import finite_scores, probability
from newsjax.common.formats import journal
from newsjax.common.log.addresses import find_articles
from newsjax.common.log.log import NOBODY, UNKNOWN
from newsjax.common.log.observer import observe
from newsjax.common.log.people import reader_keys
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.modeling.neural_scorer import NeuralScorer
from newsjax.common.recommending.audience import Audience, check_context
from newsjax.common.recommending.reasons import reasons
from newsjax.common.recommending.rules import GivenRules, Rules
from newsjax.common.runs.run import Run
from newsjax.common.serving.intake import MOST_AHEAD, Intake
from newsjax.common.serving.messages import Item, Listing, Rank, Recommend, Related
from newsjax.common.tabular.rows import tidy_id
from newsjax.common.tabular.tables import ALIAS, ANONYMOUS, Tables
from newsjax.common.tabular.times import parse_time


class LiveRun:
    """For one thread at a time."""

    def __init__(self, run: Run) -> None:
        self.run, self.name = run, f"{run.record.name}@{run.step}"
        self.clock, self._features, self._ledger = run.features.clock, run.features, run.features.clock.ledger
        run.further_columns.read_all()  # now, while the files are those that the log came from
        self.intake = Intake(self.clock, run.options)
        self._has_aliases = bool(self._ledger.user_ids.str.contains(ALIAS, literal=True).any())
        run.recommender.follow()
        self._warm()
        self._ledger.get_ready_to_grow()

    def tables_of(self, lines: Mapping[str, bytes]) -> Tables:
        return journal.addition(lines, self.clock.log.fields)

    def observe(self, lines: Mapping[str, bytes], tables: Tables) -> None:
        self.run.further_columns.extend(lines.get("articles", b""))
        observe(self._ledger, tables)

    def catch_up(self, lines: Mapping[str, bytes]) -> None:
        """With what came while the run was being opened, some of which it may have read already."""
        tables = self.tables_of(lines)
        if (shown := tables.impressions) is not None:
            lists = shown.select("user_id", "timestamp", "candidates").iter_rows()
            tables = replace(tables, impressions=shown.filter([not self.intake.was_shown(*one) for one in lists]))
        self.observe(lines, tables)

    def time_of(self, at: str | float | None, now: int) -> int:
        """A site's clock may be a little ahead, and its latest event must still count."""
        if at is None:
            return min(max(now + 1, self._ledger.observed[1], self.clock.span[1]), now + MOST_AHEAD + 1)
        return parse_time(str(at), self.run.options, "at")

    def recommend(self, asked: Recommend, time: int) -> list[Item]:
        if asked.history is not None and (asked.user, asked.session) != (None, None):
            raise UserError("Give a history or a reader, not both. Send a reader's reads to /events.")
        history = None if asked.history is None else list(map(str, asked.history))
        audience = replace(self._audience(asked, time), history=history)
        (picks,) = self.run.recommender.picks(audience, asked.k, _rules(asked))
        words = self.run.recommender.reasons(picks) if asked.reasons else None
        return self._items(picks.requests.item, picks.requests.columns["score"], words)

    def related(self, asked: Related, time: int) -> list[Item]:
        table = self.run.recommender.related(str(asked.article_id), time, asked.k, _rules(asked))
        return [Item(*row) for row in table.select(Item.__struct_fields__).iter_rows()]

    def requests_of(self, asked: Rank, time: int) -> Requests:
        """As `--mode=predict` would make them."""
        item = find_articles(self._ledger, list(map(str, asked.article_ids)), UNKNOWN)
        requests = self._audience(asked, time).requests(self._features)
        return replace(requests, offsets=np.array([0, len(item)]), item=item, up_to_date=False)

    def scores(self, each: Sequence[Requests]) -> list[np.ndarray]:
        """Several requests cost little more than one."""
        together = concatenate(each)
        return np.split(finite_scores(self.run.scorer, together), together.offsets[1:-1])

    def ranked(self, asked: Rank, requests: Requests, logits: np.ndarray) -> list[Item]:
        order, words = np.argsort(-logits, kind="stable"), None
        if asked.reasons:
            pool = self._features.pools.live_articles(int(requests.time[0]))
            words = reasons(self.run.scorer, requests, pool if len(pool) else requests.item)
            words = [words[place] for place in order]
        ids = [str(asked.article_ids[place]) for place in order.tolist()]
        return self._items(requests.item[order], logits[order], words, ids)

    def _items(
        self, item: np.ndarray, logits: np.ndarray, words: list[str] | None, ids: Sequence[str] = ()
    ) -> list[Item]:
        ids = ids or self._column("article_id")[item].tolist()
        titles, scores = self._column("title")[item].tolist(), probability(logits).tolist()
        said: Sequence[str | None] = words or [None] * len(item)
        return list(map(Item, ids, titles, scores, said, strict=True))

    def _column(self, name: str) -> np.ndarray:
        return self._ledger.of_items((LiveRun, name), self._ledger.items[name].to_numpy)

    def _audience(self, asked: Recommend | Rank, time: int) -> Audience:
        context = {name: _text(value) for name, value in (asked.context or {}).items() if value not in (None, "")}
        # A declared column that this model does not read is passed over, since the next one to be loaded may.
        declared = journal.declared("events", self.clock.log.fields)
        check_context({name: value for name, value in context.items() if name not in declared}, [self._features])
        return Audience(pl.Series([self._key(asked)], dtype=pl.String), time, None, context)

    def _key(self, asked: Recommend | Rank) -> str | None:
        if asked.user is None or self.intake.is_anonymous(user := tidy_id(str(asked.user))):
            return None if asked.session is None else f"{ANONYMOUS}{tidy_id(str(asked.session))}"
        if self._has_aliases and self._ledger.readers.rows([user], NOBODY)[0] == NOBODY:
            return next(iter(reader_keys(self.clock.log, user)), None)
        return user

    def _warm(self) -> None:
        """Builds every index and compiles every loop, so that no request waits for one, and a broken run fails here."""
        log, time = self.clock.log, self.time_of(None, self.clock.span[1])
        row = int(log.clicks.offsets.searchsorted(log.clicks.time.argmax(), "right")) - 1
        pool = self._features.pools.live_articles(time)
        pool = pool if len(pool) else np.flatnonzero(log.listed)
        user, ids = log.users["user_id"][row], self._column("article_id")[pool].tolist()
        if isinstance(self.run.scorer.model, NeuralScorer):
            self.run.scorer.model.get_ready(self.requests_of(Rank(article_ids=ids, user=user), time))
        self.scores([self.requests_of(Rank(article_ids=ids[:100], user=user), time)])
        self._ledger.articles.rows(self._column("article_id").tolist(), UNKNOWN)
        if len(self._features.pools.live_articles(time)):
            self.recommend(Recommend(user=user, diversity=0.5), time)
            self.related(Related(article_id=ids[0]), time)


def _rules(asked: Listing) -> Rules:
    return Rules.of(**{name: getattr(asked, name) for name in GivenRules.__optional_keys__})


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "|".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
