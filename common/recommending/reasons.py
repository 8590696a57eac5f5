"""Why each pick stands above the pool, found by taking one cause away at a time and scoring again.

An article's events in a channel, or its age, are taken away by giving it the signals of the pool's median article.
One of the reader's reads is taken away by leaving it out of their history.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from newsjax.common.features.signals.signals import Signals
from newsjax.common.log.log import PADDING, Timeline
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import FinalScorer
from newsjax.common.recommending import phrases

_TYPICAL = 11  # articles that stand for the pool
_LATEST_READS = 9  # those that are tried
_WORTH_SAYING = 0.05  # in logits; a pick's greatest cause is given however small
_NOISE = 1e-4
_MOST_CAUSES = 3


class Cause(NamedTuple):
    """For each pick."""

    lift: np.ndarray  # in logits
    words: pl.Series  # null where there is nothing to say


def reasons(scorer: FinalScorer, picks: Requests, pool: np.ndarray) -> pl.Series:
    """Each pick's causes in words, the greatest first."""
    if not len(picks.item):
        return pl.Series(dtype=pl.String)
    trial = _Trial(scorer, picks, pool)
    causes = [*trial.of_articles(), *trial.of_reads()]
    if not causes:
        return pl.repeat(phrases.NO_CAUSE, len(picks.item), eager=True)
    lifts = np.column_stack([np.where(one.words.is_null(), 0, one.lift) for one in causes])
    words = pl.concat([one.words for one in causes])
    cited, row = [], np.arange(len(lifts))
    for place, cause in enumerate(np.argsort(-lifts, 1, kind="stable").T[:_MOST_CAUSES]):
        counts = pl.Series(lifts[row, cause] > (_WORTH_SAYING if place else _NOISE))
        cited.append(pl.when(counts).then(words.gather(cause * len(lifts) + row)))
    joined = pl.concat_str(cited, separator="; ", ignore_nulls=True)
    return pl.select(joined.replace("", phrases.NO_CAUSE)).to_series()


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
        item[self._typical_RT] = pool[(2 * np.arange(_TYPICAL) + 1) * len(pool) // (2 * _TYPICAL)]
        self._requests = self._features.with_signals(picks.offering(offsets, item))
        self._scores = scorer.score(self._requests)
        self._term = self._features.encoding.freshness
        self._fresh = self._features.fresh_signals.of(self._requests) if self._term else None

    def of_articles(self) -> Iterator[Cause]:
        features, item = self._features, self._picks.item
        if self._scorer.model and (counts := self._scorer.model.counts):
            lift = self._scores[self._picked] - np.median(self._scores[self._typical_RT], 1)[self._owner]
            yield Cause(lift, phrases.events(features.clock, counts.channel, item, self._time))
        if signals := features.fresh_signals if self._term else features.signals:
            for channel in signals.subjects("trend"):
                lift = self._lift_of(("trend", "rate"), channel)
                yield Cause(lift, phrases.events(features.clock, channel, item, self._time))
            yield Cause(self._lift_of(("age",)), phrases.age(features.clock, item, self._time))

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
        whole = self._without(self._requests, np.full(len(tried_RH), PADDING))
        lifts = []
        for read_R in tried_RH.T:
            rows, loss = np.flatnonzero(read_R), np.zeros_like(whole)  # most readers have few reads
            places, _ = spans(self._requests.offsets[rows], self._requests.offsets[rows + 1])
            loss[places] = whole[places] - self._without(self._requests.take(rows), read_R[rows])
            lifts.append(loss[self._picked] - np.maximum(loss[self._typical_RT].mean(1), 0)[self._owner])
        read = tried_RH[self._owner, np.argmax(lifts, 0)]
        content = np.maximum(self._lift_of(("category", "text", "taste")), 0)
        together = (self._lift_of(("co_reading", "follow")) > content) | self._reads_ids_alone()
        words = phrases.read(features.log, read, self._picks.item, together=together, by_text=content > _WORTH_SAYING)
        yield Cause(np.max(lifts, 0), words)

    def _reads_ids_alone(self) -> bool:
        return [name for name in self._features.fields if name.startswith("article.")] == ["article.article_id"]

    def _without(self, requests: Requests, read_R: np.ndarray) -> np.ndarray:
        """The scores had each reader never read that article."""
        past = self._features.clock.past(self._features.log.target, requests)
        index, offsets = spans(past.start, past.stop)
        owner = row_numbers(offsets)
        kept = past.timeline.item[index] != read_R[owner]
        user, index = requests.user[owner[kept]], index[kept]
        index = index[np.argsort(user, kind="stable")]
        offsets = offsets_of(np.bincount(user, minlength=requests.user.max() + 1))
        history = Timeline(offsets, past.timeline.time[index], past.timeline.item[index])
        columns = {name: values for name, values in requests.columns.items() if name != "signals"}
        return self._scorer.score(replace(requests, history=history, columns=columns))

    def _lift_of(self, groups: Sequence[str], subject: str | None = None) -> np.ndarray:
        """How far each pick falls with the pool's usual values for these signals."""
        requests, features = self._requests, self._features
        lift = np.zeros(len(requests.item), np.float32)
        if self._term and self._fresh is not None:
            usual = self._usual(self._fresh, features.fresh_signals, groups, subject)
            lift += requests.columns["freshness"] - self._term.of(usual.T)
        if features.signals and features.signals.columns(groups, subject).any():
            usual = self._usual(requests.columns["signals"], features.signals, groups, subject)
            lift += self._scores - self._scorer.score(replace(requests, columns={**requests.columns, "signals": usual}))
        return lift[self._picked]

    def _usual(self, values: np.ndarray, signals: Signals, groups: Sequence[str], subject: str | None) -> np.ndarray:
        median = np.median(values[self._typical_RT], 1)[self._requests.owners()]
        return np.where(signals.columns(groups, subject), median, values)
