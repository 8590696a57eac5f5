"""A log under a protocol: which clicks are targets, and what each is set against."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from newsjax.common.batches.negatives import sampled_negatives
from newsjax.common.batches.protocol import judged_on_pool, negatives_source, training_source
from newsjax.common.errors import UserError
from newsjax.common.features.features import Arrays, Features
from newsjax.common.log.lists import taken
from newsjax.common.log.log import PADDING, PAGELESS, PAGES
from newsjax.common.log.pools import HistoryPool, Pool
from newsjax.common.log.ragged import offsets_of, spans
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import HELD_SHARE, PART_NAMES, TRAIN, VALID, has_logged_negatives, is_timed
from newsjax.common.stages import EvalSettings, TargetSettings
from newsjax.common.tabular.times import format_time

_CHUNK = 16_384  # requests; evaluation's negatives are drawn a chunk at a time, so this is part of the protocol
_BLOCK = 1 << 18
_LATEST = 2000  # requests
_GOLDEN = (5**0.5 - 1) / 2  # its multiples are spread evenly over [0, 1)


class Targets:
    """Targets are rows of the log's impressions, whose negatives are logged, or of its reads, whose are sampled."""

    def __init__(self, features: Features, settings: TargetSettings, evaluation: EvalSettings) -> None:
        self.features, self.settings, self.evaluation = features, settings, evaluation
        self.clock, self.log, self.split = features.clock, features.clock.log, features.clock.split
        self.training_negatives = training_source(self.log, settings.negatives)
        self.evaluation_negatives = negatives_source(self.log, "eval.negatives", evaluation.negatives)
        self.whole_lists = settings.whole_lists and self.training_negatives == "logged"
        self.judged_on_pool = judged_on_pool(self.log, evaluation)

    def impression_rows(self, part: int) -> np.ndarray:
        return np.flatnonzero(self.log.impressions.labelled & (self.split.impression_parts(self.log) == part))

    def read_rows(self, part: int, source: str) -> np.ndarray:
        """First reads with enough history, to be set against negatives from `source`.

        Against live articles, a read of one that was not live is no target: being stale would give it away.
        """
        rows, clicks = np.flatnonzero(self._eligible_reads & (self._read_parts == part)), self.log.clicks
        if source == "hard":
            rows = rows[is_timed(clicks.time[rows])]
        if source not in ("live", "hard") or not is_timed(clicks.time[rows]).any():
            return rows
        blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
        return np.concatenate(
            [
                one[self.features.pools.live.holds(clicks.item[one], clicks.time[one]) | ~is_timed(clicks.time[one])]
                for one in blocks
            ]
        )

    def impressions(self, rows: np.ndarray) -> Requests:
        shown = self.log.impressions
        index, offsets = spans(shown.offsets[rows], shown.offsets[rows + 1])
        columns = {"label": shown.clicked, "position": shown.position, "truth": shown.truth}
        context = taken(self._impression_context, rows)
        columns = {name: values[index] for name, values in columns.items() if len(values)}
        asking = shown.user[rows], shown.time[rows], shown.page[rows], context
        return Requests(*asking, offsets, shown.item[index], columns, marks=taken(self._impression_marks, rows))

    def training_impressions(self, rows: np.ndarray, pageless: np.ndarray | None = None) -> Requests:
        """By default, those of step 0 are pageless."""
        requests = self.impressions(rows)
        return replace(
            requests, page=np.where(self.pageless(rows, 0) if pageless is None else pageless, PAGELESS, requests.page)
        )

    @property
    def pageless_share(self) -> float:
        return self.settings.pageless_share if PAGES in self.features.schema.channels else 0.0

    def pageless(self, rows: np.ndarray, step: int) -> np.ndarray:
        """The impressions whose page a step hides, so that the model also learns to rank a file that has no pages."""
        return (rows + step) * _GOLDEN % 1 < self.pageless_share

    def reads(self, rows: np.ndarray, source: str, count: int, rng: np.random.Generator) -> Requests:
        """Each read as a request: its article, then up to `count` negatives, which take its context."""
        clicks, asked = self.log.clicks, self.asking(rows)
        user, time = asked.user, asked.time
        items = np.zeros((len(rows), 1 + count), np.int32)
        items[:, 0] = clicks.item[rows]
        for name, chosen in ((source, is_timed(time)), ("histories", ~is_timed(time))):
            if chosen.any():
                pool = self.histories if name == "histories" else getattr(self.features.pools, name)
                items[chosen, 1:] = sampled_negatives(pool, self.clock, user[chosen], time[chosen], count, rng)
        return _first_is_clicked(asked, items)

    def hard_reads(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> Requests:
        """Each read against `count` draws, less those that were not live or that its reader had read before.

        The column `correction` is -log of each candidate's chance to be drawn. With it added to the logits, a softmax
        over the request has its optimum where one over the whole pool has. For that a draw may repeat, or be the click.
        """
        asked, clicked, pool = self.asking(rows), self.log.clicks.item[rows], self.features.pools.hard
        drawn = pool.draw(asked.time, count, rng)
        drawn *= ~self.clock.has_read(asked.user[:, None], drawn, asked.time[:, None])
        items = np.column_stack([clicked, drawn])
        present = items != PADDING
        correction = -np.log(pool.chance(asked.time, items)[present], dtype=np.float32)
        return _first_is_clicked(asked, items, correction=correction)

    def asking(self, rows: np.ndarray) -> Requests:
        """The moment of each read, as a request without candidates."""
        user, time = self._reader_of(rows), self.log.clicks.time[rows]
        context, marks = taken(self._read_context, rows), taken(self._read_marks, rows)
        offsets = np.zeros(len(rows) + 1, np.int64)
        return Requests(user, time, np.zeros_like(user), context, offsets, user[:0], marks=marks)

    def pool_rows(self, part: int | None, since: int | None = None, until: int | None = None) -> np.ndarray:
        """A fixed sample of timed first reads, in order of time, to be looked for in the whole live pool."""
        time = self.log.clicks.time
        kept = self._eligible_reads & is_timed(time) & _within(time, since, until)
        if part is not None:
            kept &= self._read_parts == part
        if has_logged_negatives(self.log):
            kept &= self.log.reads.in_impression  # the rest are published histories
        rows = np.flatnonzero(kept)
        rows = np.random.default_rng(self.settings.seed).permutation(rows)[: self.evaluation.pool_clicks]
        return rows[np.argsort(time[rows], kind="stable")]

    def evaluation_rows(self, part: int | None, since: int | None = None, until: int | None = None) -> np.ndarray:
        """The targets of a part, or with None those of any part, in [since, until)."""
        logged, settings = self.evaluation_negatives == "logged", self.evaluation
        shown, select = (
            self.log.impressions,
            self.impression_rows if logged else partial(self.read_rows, source=self.evaluation_negatives),
        )
        rows = np.sort(np.concatenate([select(one) for one in (range(3) if part is None else [part])]))
        if not logged and has_logged_negatives(self.log):
            rows = rows[self.log.reads.in_impression[rows]]  # the rest are published histories
        time = (shown if logged else self.log.clicks).time[rows]
        rows = rows[_within(time, since, until)]
        if settings.first_click_only:
            rows = rows[np.diff(shown.user[rows] if logged else self._reader_of(rows), prepend=-1) != 0]
        if part == VALID and 0 < settings.valid_requests < len(rows):
            rng = np.random.default_rng(self.settings.seed)
            rows = np.sort(rng.choice(rows, settings.valid_requests, replace=False))
        return rows

    def choosing_rows(self) -> np.ndarray:
        """The targets on which things are chosen: validation's, or without any the latest of training."""
        if len(rows := self.evaluation_rows(VALID)):
            return rows
        rows = self.evaluation_rows(TRAIN)
        time = (self.log.impressions if self.evaluation_negatives == "logged" else self.log.clicks).time
        return np.sort(rows[np.argsort(time[rows], kind="stable")[-_LATEST:]])

    def choosing_pool_rows(self) -> np.ndarray:
        """Likewise for the pool test."""
        if len(rows := self.pool_rows(VALID)) or not len(rows := self.pool_rows(TRAIN)):
            return rows
        return self.pool_rows(TRAIN, since=int(np.quantile(self.log.clicks.time[rows], 1 - HELD_SHARE, method="lower")))

    def evaluation_requests(self, rows: np.ndarray) -> Iterator[Requests]:
        """Labelled requests in chunks. They depend on data.seed alone, so all models and seeds face the same test."""
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            if self.evaluation_negatives == "logged":
                yield self.impressions(chunk)
            else:
                rng = np.random.default_rng([self.settings.seed, start])
                yield self.reads(chunk, self.evaluation_negatives, self.evaluation.negatives_per_click, rng)

    def empty_part(self, part: int) -> UserError:
        first, end = self.clock.span
        span = f"runs from {format_time(first)} to {format_time(end - 1)}" if end else "has no times"
        starts = self.split.describe()
        least = self.settings.min_history
        return UserError(
            f"The {PART_NAMES[part]} split has no click to set against a non-click. The log {span}; validation starts: "
            f"{starts['valid_start']}; test starts: {starts['test_start']}. Move data.valid_start or data.test_start, "
            f"or set one to `none`.{f' Or lower data.min_history from {least}.' if least else ''}"
            + " Against `live` negatives, a click counts only if its article was published, shown or read in the "
            "data.live_days before it." * bool({"live", "hard"} & {self.training_negatives, self.evaluation_negatives})
        )

    @cached_property
    def histories(self) -> Pool:
        clicks = self.log.clicks
        return HistoryPool(
            clicks.item[(self._read_parts == TRAIN) & ~is_timed(clicks.time) & self.log.listed[clicks.item]]
        )

    def _reader_of(self, rows: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.log.clicks.offsets, rows, "right") - 1).astype(np.int32)

    @cached_property
    def _read_parts(self) -> np.ndarray:
        return self.split.read_parts(self.log)

    @cached_property
    def _eligible_reads(self) -> np.ndarray:
        data, reads, offsets = self.settings, self.log.reads, self.log.clicks.offsets
        eligible = reads.first & self.log.listed[self.log.clicks.item]
        if not data.min_history:
            return eligible
        depth = reads.session_depth if data.within_session else spans(np.zeros_like(offsets[1:]), np.diff(offsets))[0]
        return eligible & (depth >= data.min_history)

    @cached_property
    def _read_context(self) -> Arrays:
        return self.features.encode("context", self.log.reads.context)

    @cached_property
    def _impression_context(self) -> Arrays:
        return self.features.encode("context", self.log.impressions.context)

    @cached_property
    def _read_marks(self) -> Arrays:
        return self.features.marks(self.log.reads.context)

    @cached_property
    def _impression_marks(self) -> Arrays:
        return self.features.marks(self.log.impressions.context)


def _within(time: np.ndarray, since: int | None, until: int | None) -> np.ndarray:
    kept = np.ones(len(time), bool) if since is None else time >= since
    return kept if until is None else kept & (time < until)


def _first_is_clicked(asked: Requests, items: np.ndarray, **columns: np.ndarray) -> Requests:
    """Offers each request its row of `items`, without the padding."""
    present = items != PADDING
    label, position = np.nonzero(present)[1] == 0, np.full(present.sum(), -1, np.int16)
    return asked.offering(offsets_of(present.sum(1)), items[present], label=label, position=position, **columns)
