"""Why each pick stands above the pool, found by taking one cause away at a time and scoring again.

An article's events in a channel, or its age, are taken away by giving it the signals of the pool's median article.
One of the reader's reads is taken away by leaving it out of their history.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newsjax.common.features.signals.signals import Signals
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.log import PADDING, Timeline
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.modeling.scorer import FinalScorer
from newsjax.common.recommending import phrases

_TYPICAL = 11  # articles that stand for the pool; odd, so that one is the median
_LATEST_READS = 9  # those that are tried
_WORTH_SAYING = 0.05  # in logits; a pick's greatest cause is given however small
_NOISE = 1e-4
_MOST_CAUSES = 3
_AT_ONCE = 5_000  # picks, each of whose trials holds its signals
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
    return [words for some in picks.in_blocks(_AT_ONCE) for words in _reasons(scorer, some, pool)]


def _reasons(scorer: FinalScorer, picks: Requests, pool: np.ndarray) -> list[str]:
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
        self._term = self._features.encoding.freshness
        self._of_articles = self._features.fresh_signals if self._term else self._features.signals
        self._tried_RH = self._reads_to_try()

        # A pass of signals, and one of the model, each have a fixed cost, so all trials share them.
        trials = self._whole_and_without_reads(picks.offering(offsets, item))
        trials = self._features.with_signals(self._features.in_one_pass(trials))
        self._requests = trials.part(0, len(picks))
        varied = self._with_usual_signals()
        scores = scorer.score(concatenate([trials, *varied.values()]))
        self._scores, self._without_reads = scores[: len(item)], scores[len(item) : len(trials.item)]
        lower = dict(zip(varied, scores[len(trials.item) :].reshape(-1, len(item)), strict=True))
        self._lifts = self._lifts_over(lower)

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
        features, tried_RH, offsets = self._features, self._tried_RH, self._requests.offsets
        if not tried_RH.size:
            return
        row, place = np.nonzero(tried_RH)
        places, _ = spans(offsets[row], offsets[row + 1])
        loss_HN = np.zeros((tried_RH.shape[1], len(self._scores)), np.float32)
        loss_HN[place.repeat(np.diff(offsets)[row]), places] = self._scores[places] - self._without_reads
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

    def _reads_to_try(self) -> np.ndarray:
        """[readers, reads], newest first, then PADDING."""
        features = self._features
        count = min(_LATEST_READS, features.schema.history) if features.needs.channels or features.signals else 0
        latest_RH = features.clock.past(features.log.target, self._picks).newest_first(count)
        return latest_RH[:, latest_RH.any(0)]

    def _whole_and_without_reads(self, requests: Requests) -> Requests:
        """Every request, and then each again for each read that is tried, as if its reader had never read that."""
        if not self._tried_RH.size:
            return requests
        row, place = np.nonzero(self._tried_RH)  # most readers have few reads
        everyone = np.arange(len(requests))
        requests = requests.take(np.append(everyone, row))
        left_out = np.append(np.full_like(everyone, PADDING), self._tried_RH[row, place])
        past = self._features.clock.past(self._features.log.target, requests)
        index, offsets = spans(past.start, past.stop)
        owner = row_numbers(offsets)
        kept = past.timeline.item[index] != left_out[owner]
        offsets, index = offsets_of(np.bincount(owner[kept], minlength=len(requests))), index[kept]
        history = Timeline(offsets, past.timeline.time[index], past.timeline.item[index])
        return replace(requests, history=history, history_row=np.arange(len(requests)))

    def _causes(self) -> list[_Taken]:
        channels = self._of_articles.subjects("trend") if self._of_articles else ()
        of_events = [(_OF_EVENTS, channel) for channel in channels]
        return [(_OF_AGE, None), (_OF_CONTENT, None), (_OF_OTHERS, None), *of_events]

    def _with_usual_signals(self) -> dict[_Taken, Requests]:
        """For each cause that the model reads."""
        requests, signals = self._requests, self._features.signals
        usual = self._usual(requests.columns["signals"], signals) if signals else {}
        return {cause: replace(requests, columns={**requests.columns, "signals": one}) for cause, one in usual.items()}

    def _lifts_over(self, lower: Mapping[_Taken, np.ndarray]) -> dict[_Taken, np.ndarray]:
        """How far each pick falls without each cause: to the model's `lower` scores, and in the freshness term."""
        lifts = {cause: self._scores - lower.get(cause, self._scores) for cause in self._causes()}
        if self._term:
            signals = self._features.fresh_signals
            for cause, usual in self._usual(signals.of(self._requests), signals).items():
                lifts[cause] += self._requests.columns["freshness"] - self._term.of(usual.T)
        return {cause: lift[self._picked] for cause, lift in lifts.items()}

    def _usual(self, values: np.ndarray, signals: Signals) -> dict[_Taken, np.ndarray]:
        """For each cause that is among these signals: the values, with its own at the pool's medians."""
        median = np.sort(values[self._typical_RT], 1)[:, _TYPICAL // 2][self._requests.owners()]
        masks = {cause: signals.columns(*cause) for cause in self._causes()}
        return {cause: np.where(mask, median, values) for cause, mask in masks.items() if mask.any()}
