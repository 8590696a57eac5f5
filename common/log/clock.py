"""What was known at a time: the one place that decides what a request may see."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries, Lists
from newsjax.common.log.log import NOBODY, PAGELESS, PAGES, SHOWN, Log, Timeline
from newsjax.common.log.ragged import reversed_ends, row_numbers, spans
from newsjax.common.log.requests import Requests
from newsjax.common.log.searching import bisect, first_from
from newsjax.common.log.splits import DAY, NEVER, Split, is_timed
from newsjax.common.tabular.times import now

# A list of articles may be this much newer than the events. A later publication is taken to be scheduled.
LATEST_PUBLICATION = 3 * DAY


class Past(NamedTuple):
    """Request r may see `timeline[start[r]:stop[r]]`."""

    timeline: Lists | Timeline
    start: np.ndarray
    stop: np.ndarray

    def newest_first(self, count: int) -> np.ndarray:
        """[requests, count] items, then PADDING."""
        return reversed_ends(self.timeline.item, self.start, self.stop, count)


class Clock:
    """A request at t sees what happened strictly before t; under frozen feedback, before the last release."""

    def __init__(self, log: Log, split: Split, *, marks: bool = True) -> None:
        self.log = log
        self.split = split
        self.ledger = Ledger(log, marks=marks)

    @property
    def span(self) -> tuple[int, int]:
        """The first time, and the moment after the last. (0, 0) if the log has no times."""
        (first, end), observed = self._logged_span, self.ledger.observed
        return (min(first, observed[0]), max(end, observed[1])) if end else (0, 0)

    @cached_property
    def _logged_span(self) -> tuple[int, int]:
        times = [timeline.time for timeline in self.log.channels.values()] + [self.log.impressions.time]
        first = min(int(time.min(where=is_timed(time), initial=NEVER)) for time in times)
        return (0, 0) if first == NEVER else (first, max(int(time.max(initial=first)) for time in times) + 1)

    @cached_property
    def present(self) -> int:
        """When to recommend by default: the log's end, or just after an article that has been published since."""
        end, published = self.span[1], self.log.items["published_at"].drop_nulls().to_numpy()
        limit = min(end + LATEST_PUBLICATION, now())
        return int(published.max(where=published <= limit, initial=end - 1)) + 1 if end else 0

    def horizon(self, channel: str, time: np.ndarray) -> np.ndarray:
        """Requests at `time` see the channel's events strictly before this."""
        if not self._frozen(channel):
            return time
        return np.where(is_timed(time), time - (time - self.split.release_anchor) % self.split.release_period, time)

    def known_from(self, channel: str, time: np.ndarray) -> np.ndarray:
        """The first request time that sees the channel's events of `time`."""
        return self.horizon(channel, time) + self.split.release_period if self._frozen(channel) else time + 1

    def past(self, channel: str, requests: Requests, window: int = 0) -> Past:
        """Each request's own earlier events in a channel, at most `window` old. Untimed ones do not age."""
        timeline: Lists | Timeline
        if requests.history is not None and channel == self.log.target:
            timeline, horizon = requests.history, requests.time
            start, stop = timeline.offsets[requests.history_row], timeline.offsets[requests.history_row + 1]
        else:
            timeline = self.ledger.by_reader(channel)
            horizon = requests.time if requests.up_to_date else self.horizon(channel, requests.time)
            user = np.where(requests.page == PAGELESS, NOBODY, requests.user) if channel == PAGES else requests.user
            start, stop = timeline.start[user], timeline.stop[user]
        stop = first_from(timeline.time, start, stop, horizon)
        if window and len(timeline.time) and requests.time.max(initial=0) - window > self.span[0]:
            recent = first_from(timeline.time, start, stop, requests.time - window)
            start = np.where(is_timed(timeline.time[recent - 1]), recent, start)
        return Past(timeline, start, stop)

    def has_read(self, user: np.ndarray, item: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Whether the user had read the item. It ignores frozen feedback, so it may filter pools but feed no score."""
        reads = self.log.first_reads
        stop = reads.offsets[user + 1]
        at = bisect(reads.item, reads.offsets[user], stop, item)
        return (at < stop) & (reads.item.take(at, mode="clip") == item) & (reads.time.take(at, mode="clip") < before)

    def has_read_any(self, requests: Requests, items_RN: np.ndarray) -> np.ndarray:
        """`has_read` for many items of each request, as of its time."""
        past, size = self.reads(requests), len(self.ledger.items)
        index, offsets = spans(past.start, past.stop)
        read = row_numbers(offsets).astype(np.int64) * size + past.timeline.item[index]
        return np.isin(np.arange(len(requests))[:, None] * size + items_RN, read)

    def reads(self, requests: Requests) -> Past:
        """All that each reader had read. Like `has_read`, it ignores frozen feedback."""
        return self.past(self.log.target, replace(requests, up_to_date=True))

    def article_events(self, channel: str) -> tuple[np.ndarray, np.ndarray]:
        """The items and times of a channel's timed events on articles, or of SHOWN candidates."""
        events = self.ledger.counted(channel)
        return events["item"], events["time"]

    def sightings(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each publication, showing and read of a listed article, as (item, time, the time from which it is known)."""
        for item, time, known in self._appearances():
            listed = self.log.listed[item]
            yield (item, time, known) if listed.all() else (item[listed], time[listed], known[listed])

    def _appearances(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        published = self.log.items["published_at"]
        time = published.drop_nulls().to_numpy()
        yield published.is_not_null().arg_true().to_numpy().astype(np.int32), time, time + 1
        for channel in (SHOWN, *self.log.channels):
            item, time = self.article_events(channel)
            yield item, time, self.known_from(channel, time)

    @property
    def published(self) -> np.ndarray:
        """For each item, or NEVER."""
        return self.ledger.of_items("published", lambda: self.ledger.items["published_at"].fill_null(NEVER).to_numpy())

    @property
    def first_known(self) -> np.ndarray:
        """For each item, the first request time that knows of it, or NEVER."""
        return self.ledger.of_items("first known", self._first_known)

    def _first_known(self) -> np.ndarray:
        if self._sight not in self.ledger.followers:
            self.ledger.followers.append(self._sight)
        first = np.minimum(self.published + 1, NEVER)
        for channel in (SHOWN, *self.ledger.channels):
            lists = self.ledger.by_article(channel)
            seen = np.flatnonzero(lists.stop > lists.start)
            first[seen] = np.minimum(first[seen], self.known_from(channel, lists.time[lists.start[seen]]))
        return first

    def _sight(self, channel: str, gained: Entries) -> None:
        if (first := self.ledger.of_items.values.get("first known")) is not None:
            np.minimum.at(first, gained["item"], self.known_from(channel, gained["time"]))

    def _frozen(self, channel: str) -> bool:
        return bool(self.split.release_period) and channel not in (PAGES, SHOWN)
