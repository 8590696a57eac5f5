"""`candidate.signals`: what is known of each candidate at the time of its request. docs/fusion.md lists them.

Each signal is a fixed function of counts and ages, of about unit size, so nothing here is fitted.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from newsjax.common.features.likeness import Vectors, likeness, shared_values
from newsjax.common.features.schema import Schema
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.log import co_reading
from newsjax.common.log.clock import JUDGED, SHOWN, Clock
from newsjax.common.log.log import PADDING, PAGELESS, PAGES
from newsjax.common.log.ragged import reversed_ends
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY, HOUR, MINUTE, NEVER, is_timed
from newsjax.common.log.trends import Tally, Trend, decay

HALF_LIVES = (5 * MINUTE, 30 * MINUTE, 3 * HOUR, DAY, 7 * DAY)
_OWN_HALF_LIVES = (30 * MINUTE, 7 * DAY)
_OLDEST = 365 * DAY  # also stands for never
_AT_ONCE = 8_000  # candidates, which keeps the working arrays in a CPU's cache
_HABIT = 16  # reads


class Source(NamedTuple):
    group: str  # a value of data.signals
    subject: str  # the channel, column or space that it is about
    width: int


def sources(schema: Schema, groups: Sequence[str]) -> list[Source]:
    """The signals' columns, in order. They depend on the trained schema alone, so another log cannot move them."""
    channels = [name for name in schema.channels if name not in schema.text_channels]
    counted, reading = channels + [SHOWN] * schema.exposures, [one for one in channels if one in (channels[0], PAGES)]
    offered = [
        *(Source("trend", name, len(HALF_LIVES) + 2) for name in counted),
        *(Source("rate", name, len(HALF_LIVES)) for name in channels if schema.exposures),
        Source("age", "", 4),
        *(Source("habit", name, 6) for name in reading),
        *[Source("request", "", 3 + 2 * len(HALF_LIVES))] * schema.exposures,
        *(Source("reader", name, len(_OWN_HALF_LIVES) + 3) for name in counted),
        *(
            Source("co_reading", name, 10 * len(co_reading.HALF_LIVES) + 2 * len(co_reading.PACES) + 6)
            for name in reading
        ),
        *(Source("category", name, 2) for name in ("category", "subcategory") if f"article.{name}" in schema),
        *(Source(name, name, 6) for name in ("text", "taste") if "article.vector" in schema),
    ]
    return [source for source in offered if source.group in groups]


def signal_width(schema: Schema, groups: Sequence[str]) -> int:
    """Relative forms need logged lists. Among drawn negatives, the other candidates are an accident."""
    width = sum(source.width for source in sources(schema, groups))
    return 2 * width if "relative" in groups and schema.exposures else width


class _Block:
    """Some requests, and what several groups of signals need of them."""

    def __init__(self, requests: Requests, trends: Mapping[str, Trend]) -> None:
        self.requests, self.owner, self.item = requests, requests.owners(), requests.item
        self.time = requests.time[self.owner]
        self.pageless = requests.page[self.owner] == PAGELESS
        self.trends = {name: trend.tallied(self.item, self.time) for name, trend in trends.items()}
        if PAGES in self.trends:
            self.trends[PAGES].since_last[self.pageless] = np.inf


class Signals:
    """The methods named after the groups each give [candidates, source.width]."""

    def __init__(
        self, clock: Clock, schema: Schema, groups: Sequence[str], vectors: Callable[[str], Vectors], width: int = 0
    ) -> None:
        """`width` is the trained field's. Twice that of the groups means that each has a relative form too."""
        self._clock, self._history, items = clock, schema.history, clock.log.items
        self._sources = sources(schema, groups)
        own_width = sum(source.width for source in self._sources)
        self._width, self._relative = width or own_width, width > own_width

        def subjects(*wanted: str) -> list[str]:
            return [source.subject for source in self._sources if source.group in wanted]

        self.trends = {one.subject: Trend(clock, one.subject, HALF_LIVES) for one in sources(schema, ["trend"])}
        unlabelled = subjects("rate") and not clock.log.impressions.labelled.all()
        self._judged = Trend(clock, JUDGED, HALF_LIVES) if unlabelled else None
        self._own = {name: _by_reader(clock, name) for name in subjects("reader")}
        self._shares = {name: _by_kind_of_page(clock) for name in subjects("request")}
        self._co_reading = {name: co_reading.CoReading(clock, name) for name in subjects("co_reading")}
        self._values = {name: items[name].rank("dense").fill_null(0).to_numpy() for name in subjects("category")}
        self._vectors = {name: vectors(name) for name in subjects("text", "taste")}
        self._published = items["published_at"].fill_null(NEVER).to_numpy()

    def of(self, requests: Requests) -> np.ndarray:
        """[candidates, width] float32."""
        signals, done = np.empty((len(requests.item), self._width), np.float32), 0
        for some in requests.in_blocks(_AT_ONCE):
            block = _Block(some, self.trends)
            parts = [getattr(self, source.group)(source.subject, block) for source in self._sources]
            for source, part in zip(self._sources, parts, strict=True):
                if source.subject == PAGES:
                    part[block.pageless] = 0
            own = np.concatenate(parts, 1, dtype=np.float32)
            rows, done = signals[done : done + len(own)], done + len(own)
            rows[:, : own.shape[1]] = own
            if self._relative:
                rows[:, own.shape[1] :] = _standardised(own, some.offsets)
        return signals

    def columns(self, groups: Sequence[str], subject: str | None = None) -> np.ndarray:
        """The mask of these groups' columns, or of those among them that are about `subject`."""
        chosen = [source.group in groups and subject in (None, source.subject) for source in self._sources]
        return np.resize(np.repeat(chosen, [source.width for source in self._sources]), self._width)

    def trend(self, channel: str, block: _Block) -> np.ndarray:
        """Decayed counts of the article's events, and the ages of its first and last."""
        found = block.trends[channel]
        return np.column_stack([_amount(found.sums), _recency(found.since_first), _recency(found.since_last)])

    def rate(self, channel: str, block: _Block) -> np.ndarray:
        """Events for each exposure, smoothed towards one in twenty. Both are counted up to the channel's horizon.

        An unlabelled exposure's click is not known, so it must not count as a miss.
        """
        exposures = self.trends[SHOWN] if channel == PAGES or not self._judged else self._judged
        shown = exposures.at(block.item, self._clock.horizon(channel, block.time))
        return np.log((block.trends[channel].sums + 0.5) / (shown / 20 + 0.5)) / 2

    def age(self, _: str, block: _Block) -> np.ndarray:
        """Since publication, since the first sighting and since the last event; and whether it was never sighted."""
        published, sighted = self._published[block.item], self._clock.first_known[block.item] - 1
        ages = [np.where(since < block.time, block.time - since, _OLDEST) for since in (published, sighted)]
        last = np.min([found.since_last for found in block.trends.values()], 0)
        return np.column_stack([*map(_recency, (*ages, last)), (sighted >= block.time) & is_timed(block.time)])

    def habit(self, channel: str, block: _Block) -> np.ndarray:
        """How fresh the reader's latest reads were then, and how near to the article in time they first appeared."""
        past, first = self._clock.past(channel, block.requests), self._clock.first_known
        items, times = past.newest_first(_HABIT), reversed_ends(past.timeline.time, past.start, past.stop, _HABIT)
        known = (items != PADDING) & is_timed(times) & (first[items] <= block.requests.time[:, None])
        fresh = _recency(np.where(known, np.maximum(times - first[items], 0), _OLDEST))
        usual = np.column_stack([fresh[:, 0], fresh.sum(1) / np.maximum(known.sum(1), 1)])
        both = known[block.owner] & (first[block.item] <= block.time)[:, None]
        after = np.where(both, first[block.item, None] - first[items][block.owner], _OLDEST)
        near = _recency(np.abs(after))
        latest = [near[:, 0], near[:, 0] * np.sign(after[:, 0])]
        return np.column_stack([usual[block.owner], *latest, near[:, :3].max(1), near.mean(1)])

    def request(self, subject: str, block: _Block) -> np.ndarray:
        """Its size and page, and the article's shares of earlier impressions on the same and the other kind of page."""
        page, size = block.requests.page[block.owner], np.diff(block.requests.offsets)[block.owner]
        on_article = page > PADDING
        same, other = (
            self._shares[subject].before(2 * block.item + one, block.time).sums for one in (on_article, ~on_article)
        )
        unknown = block.pageless[:, None]
        shares = same + unknown * other, ~unknown * other
        own = [np.log(np.minimum(size, 100)) / 2, on_article, block.item == page]
        return np.column_stack([*own, *(_amount(10 * one) for one in shares)])

    def reader(self, channel: str, block: _Block) -> np.ndarray:
        """This reader's own events on the article, with the ages of the first and last; and of their last on any."""
        requests, owner = block.requests, block.owner
        horizon, past = self._clock.horizon(channel, requests.time), self._clock.past(channel, requests)
        found = self._own[channel].before(_key(requests.user[owner], block.item), horizon[owner])
        last = reversed_ends(past.timeline.time, past.start, past.stop, 1)[:, 0]
        idle = np.where((past.stop > past.start) & is_timed(last), requests.time - last, _OLDEST)[owner]
        return np.column_stack([2 * _amount(found.sums), *map(_recency, (found.since_first, found.since_last, idle))])

    def co_reading(self, channel: str, block: _Block) -> np.ndarray:
        """The article's affinity with the reader's latest reads, and the reader's with the article's latest readers.

        With them come the counts of first reads behind both, and how lately and by how busy readers it was read.
        """
        articles = self._co_reading[channel].of_articles(block.requests)
        readers, ages = self._co_reading[channel].of_readers(block.requests)
        shares = (np.isfinite(ages) / np.maximum(np.isfinite(ages).sum(1, keepdims=True), 1)).astype(np.float32)
        weights = np.stack([shares, *(decay(ages, one) for one in (10 * MINUTE, 3 * HOUR, 3 * DAY))], 1)
        affinities = [
            *(part for one in (articles, readers) for part in (one.cosines[:, 0], one.cosines.max(1))),
            *(articles.cosines[:, :count].mean(1) for count in (3, co_reading.NEIGHBOURS)),
            (weights @ readers.cosines).reshape(len(ages), -1),
        ]
        busy = np.log1p(readers.others) / 2
        counts = [_amount(articles.own), _amount(readers.own / 2), busy[:, 0], (busy * shares).sum(1)]
        return np.column_stack([_amount(4 * np.hstack(affinities)), *counts, _recency(ages[:, [0, 1, 3, 7]])])

    def category(self, column: str, block: _Block) -> np.ndarray:
        return shared_values(self._values[column], self._latest_reads(block), block.requests)

    def text(self, space: str, block: _Block) -> np.ndarray:
        return likeness(self._vectors[space], self._latest_reads(block), block.requests)

    def taste(self, space: str, block: _Block) -> np.ndarray:
        vectors, seen = self._vectors[space], (self._latest_reads(block), block.requests)
        return likeness(vectors, *(vectors.as_seen_by(*seen) if isinstance(vectors, TextVectors) else seen))

    def _latest_reads(self, block: _Block) -> np.ndarray:
        return self._clock.past(self._clock.log.target, block.requests).newest_first(self._history)


def _by_reader(clock: Clock, channel: str) -> Tally:
    user, item, time = clock.reader_events(channel)
    return Tally(_key(user, item), time, _OWN_HALF_LIVES)


def _by_kind_of_page(clock: Clock) -> Tally:
    """Exposures under 2 * item + (shown on an article), each weighing one over its impression's size."""
    shown, sizes = clock.log.impressions, np.diff(clock.log.impressions.offsets)
    time, on_article, share = (
        one.repeat(sizes) for one in (shown.time, shown.page != PADDING, 1 / np.maximum(sizes, 1))
    )
    timed = is_timed(time)
    return Tally((2 * shown.item + on_article)[timed], time[timed], HALF_LIVES, share[timed].astype(np.float32))


def _key(user: np.ndarray, item: np.ndarray) -> np.ndarray:
    return user.astype(np.int64) << 32 | item


def _amount(count: np.ndarray) -> np.ndarray:
    return np.log1p(4 * count) / 2


def _recency(age: np.ndarray) -> np.ndarray:
    """From about 3 for what has just happened to 0 for a year ago or never."""
    return np.log((_OLDEST + 10_000) / (np.minimum(age, _OLDEST).astype(np.float32) + 10_000)) / 5


def _standardised(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each value against its request's candidates, in standard deviations, which suits a request of any size."""
    lengths = np.diff(offsets)
    starts, lengths = offsets[:-1][lengths > 0], lengths[lengths > 0]

    def mean(x: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(x, starts) / lengths[:, None].astype(np.float32)).repeat(lengths, 0)

    centred = values - mean(values)
    return (centred / np.sqrt(mean(centred * centred) + 0.01)).clip(-4, 4)
