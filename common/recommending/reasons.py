"""Why each pick stands above the pool, found by taking one cause away at a time and scoring again.

An article's events in a channel, or its age, are taken away by giving it the signals of the pool's median article.
One of the reader's reads is taken away by leaving it out of their history.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newsjax.common.features.signals.signals import Signals
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.log import Timeline
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.modeling.scorer import FinalScorer
from newsjax.common.recommending import phrases

_TYPICAL = 11  # articles that stand for the pool
_LATEST_READS = 9  # those that are tried
_WORTH_SAYING = 0.05  # in logits; a pick's greatest cause is given however small
_NOISE = 1e-4
_MOST_CAUSES = 3
_OF_EVENTS, _OF_AGE, _OF_CONTENT, _OF_OTHERS = (
    ("trend", "rate"),
    ("age",),
    ("category", "text", "taste"),
    ("co_reading", "follow"),
)

_Taken = tuple[Sequence[str], str | None]  # groups of signals, and the subject among them if only one is meant


class Cause(NamedTuple):
    """For each pick."""

    lift: np.ndarray  # in logits
    words: phrases.Words


def reasons(scorer: FinalScorer, picks: Requests, pool: np.ndarray) -> list[str]:
    """Each pick's causes in words, the greatest first."""
    if not len(picks.item):
        return []
    trial = _Trial(scorer, picks, pool)
    causes = [*trial.of_articles(), *trial.of_reads()]
    if not causes:
        return [phrases.NO_CAUSE] * len(picks.item)
    lifts = np.column_stack([np.where([words is None for words in one.words], 0, one.lift) for one in causes])
    order = np.argsort(-lifts, 1, kind="stable")[:, :_MOST_CAUSES]
    counts = np.take_along_axis(lifts, order, 1) > np.where(np.arange(order.shape[1]), _WORTH_SAYING, _NOISE)
    cited = (
        [causes[one].words[pick] or "" for one in row[kept]]
        for pick, (row, kept) in enumerate(zip(order, counts, strict=True))
    )
    return ["; ".join(words) or phrases.NO_CAUSE for words in cited]


def _typical(ledger: Ledger, pool: np.ndarray) -> np.ndarray:
    """Evenly spread by id, since a service gives new articles other rows than a fresh read does."""
    order = ledger.of_items(_typical, lambda: ledger.item_order(np.arange(len(ledger.items))))
    by_id = pool[np.argsort(order[pool], kind="stable")]
    return by_id[(2 * np.arange(_TYPICAL) + 1) * len(pool) // (2 * _TYPICAL)]


class _Trial:
    """Each reader's picks, followed by a few articles from all over the pool."""

    def __init__(self, scorer: FinalScorer, picks: Requests, pool: np.ndarray) -> None:
        self._scorer, self._features, self._picks = scorer, scorer.features, picks
        self._owner, self._time = picks.owners(), picks.time[picks.owners()]
        offsets = picks.offsets + _TYPICAL * np.arange(len(picks) + 1)
        self._picked = np.arange(len(picks.item)) + _TYPICAL * self._owner
        self._typical_RT = offsets[1:, None] - _TYPICAL + np.arange(_TYPICAL)
        item = np.empty(offsets[-1], np.int32)
        item[self._picked] = picks.item
        item[self._typical_RT] = _typical(self._features.clock.ledger, pool)
        self._requests = self._features.with_signals(self._features.in_one_pass(picks.offering(offsets, item)))
        self._term = self._features.encoding.freshness
        self._fresh = self._features.fresh_signals.of(self._requests) if self._term else None
        self._of_articles = self._features.fresh_signals if self._term else self._features.signals
        channels = self._of_articles.subjects("trend") if self._of_articles else ()
        causes = [(groups, None) for groups in (_OF_AGE, _OF_CONTENT, _OF_OTHERS)]
        self._scores, self._lifts = self._with_usual([*causes, *((_OF_EVENTS, channel) for channel in channels)])

    def of_articles(self) -> Iterator[Cause]:
        features, item = self._features, self._picks.item
        if self._scorer.model and (counts := self._scorer.model.counts):
            lift = self._scores[self._picked] - np.median(self._scores[self._typical_RT], 1)[self._owner]
            yield Cause(lift, phrases.events(features.clock, counts.channel, item, self._time))
        if signals := self._of_articles:
            for channel in signals.subjects("trend"):
                yield Cause(self._lifts[_OF_EVENTS, channel], phrases.events(features.clock, channel, item, self._time))
            yield Cause(self._lifts[_OF_AGE, None], phrases.age(features.clock, item, self._time))

    def of_reads(self) -> Iterator[Cause]:
        """The one read that lifts a pick most, both in itself and against the pool."""
        features = self._features
        if not features.needs.channels and not features.signals:
            return
        past = features.clock.past(features.log.target, self._picks)
        latest_RH = past.newest_first(min(_LATEST_READS, features.schema.history))
        tried_RH = latest_RH[:, latest_RH.any(0)]
        if not tried_RH.size:
            return
        row, place = np.nonzero(tried_RH)  # most readers have few reads
        everyone = np.arange(len(tried_RH))
        scores = self._without(np.append(everyone, row), np.append(np.zeros_like(everyone), tried_RH[row, place]))
        whole, places = (
            scores[: len(self._scores)],
            spans(self._requests.offsets[row], self._requests.offsets[row + 1])[0],
        )
        loss_HN = np.zeros((tried_RH.shape[1], len(whole)), np.float32)
        loss_HN[place.repeat(np.diff(self._requests.offsets)[row]), places] = whole[places] - scores[len(whole) :]
        lifts = loss_HN[:, self._picked] - np.maximum(loss_HN[:, self._typical_RT].mean(2), 0)[:, self._owner]
        read = tried_RH[self._owner, np.argmax(lifts, 0)]
        content = np.maximum(self._lifts[_OF_CONTENT, None], 0)
        together = (self._lifts[_OF_OTHERS, None] > content) | self._reads_ids_alone()
        words = phrases.read(
            features.clock.ledger, read, self._picks.item, together=together, by_text=content > _WORTH_SAYING
        )
        yield Cause(np.max(lifts, 0), words)

    def _reads_ids_alone(self) -> bool:
        return [name for name in self._features.fields if name.startswith("article.")] == ["article.article_id"]

    def _without(self, rows: np.ndarray, reads: np.ndarray) -> np.ndarray:
        """The scores of each of these requests, had its reader never read that article."""
        columns = {name: values for name, values in self._requests.columns.items() if name != "signals"}
        requests = replace(self._requests, columns=columns).take(rows)
        past = self._features.clock.past(self._features.log.target, requests)
        index, offsets = spans(past.start, past.stop)
        owner = row_numbers(offsets)
        kept = past.timeline.item[index] != reads[owner]
        offsets, index = offsets_of(np.bincount(owner[kept], minlength=len(rows))), index[kept]
        history = Timeline(offsets, past.timeline.time[index], past.timeline.item[index])
        return self._scorer.score(replace(requests, history=history, history_row=np.arange(len(rows))))

    def _with_usual(self, causes: Sequence[_Taken]) -> tuple[np.ndarray, dict[_Taken, np.ndarray]]:
        """The scores, and how far each pick falls with the pool's usual values for each cause's signals."""
        requests, features, signals = self._requests, self._features, self._features.signals
        varied = {}
        for cause in causes:
            if signals and signals.columns(*cause).any():
                usual = self._usual(requests.columns["signals"], signals, *cause)
                varied[cause] = replace(requests, columns={**requests.columns, "signals": usual})
        scores, *others = np.split(self._scorer.score(concatenate([requests, *varied.values()])), 1 + len(varied))
        lifts = dict.fromkeys(causes, np.zeros_like(scores))
        lifts |= {cause: scores - lower for cause, lower in zip(varied, others, strict=True)}
        if self._term and self._fresh is not None:
            for cause in filter(lambda cause: features.fresh_signals.columns(*cause).any(), causes):
                usual = self._usual(self._fresh, features.fresh_signals, *cause)
                lifts[cause] = lifts[cause] + requests.columns["freshness"] - self._term.of(usual.T)
        return scores, {cause: lift[self._picked] for cause, lift in lifts.items()}

    def _usual(self, values: np.ndarray, signals: Signals, groups: Sequence[str], subject: str | None) -> np.ndarray:
        median = np.median(values[self._typical_RT], 1)[self._requests.owners()]
        return np.where(signals.columns(groups, subject), median, values)
