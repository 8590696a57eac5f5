"""What has happened, listed by reader and by article. It starts as the log, and takes in whatever comes after.

Nothing in it is summed up to a present, so it answers for any time, in any order. Threads may read it together, but
none may while it observes.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl

from newsjax.common.log.lists import Entries, Lists, by_time, grown, joined, taken
from newsjax.common.log.log import PADDING, RESERVED, SHOWN, Impressions, Log
from newsjax.common.log.marks import marks_of
from newsjax.common.log.names import Names
from newsjax.common.log.ragged import row_numbers
from newsjax.common.log.sorting import sort_rows
from newsjax.common.log.splits import NEVER, is_timed


class Memo:
    """Builds each value once, however many threads ask."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock, self.values = lock, dict[Hashable, Any]()

    def __call__[Kept](self, key: Hashable, build: Callable[[], Kept]) -> Kept:
        if key not in self.values:
            with self._lock:
                if key not in self.values:
                    self.values[key] = build()
        return self.values[key]


class Ledger:
    """Rows are the log's, and those of later articles, texts and readers follow them.

    Attributes:
        items, listed, user_ids: as in the log, but for that.
        articles, texts, readers: the rows of ids.
        revisions: the rows of `items` that each change to it has touched. See `Revisions`.
        observed: the first time of what it has observed, and the moment after the last.
        shown_items: the candidates of every impression, end to end.
        marked: the fields whose `marks_of` it keeps. They cost memory, and only signals read them.
        kept: for what is built from the ledger when it is first needed, and then follows it.
        of_items: for what is built again once `items` has changed.
    """

    def __init__(self, log: Log, *, marks: bool = True) -> None:
        self.log, self.items, self.user_ids = log, log.items, log.users["user_id"]
        self.channels, self.marked = list(log.channels), log.fields if marks else {}
        self.lock = lock = threading.RLock()
        self.listed, self.revisions, self.observed = log.listed, list[np.ndarray](), (NEVER, -NEVER)
        self.articles = Names(log.items["article_id"], RESERVED, log.articles_end)
        self.texts = Names(log.items["title"], log.articles_end, len(log.items))
        self.readers = Names(self.user_ids, self.user_ids.null_count(), len(self.user_ids))
        self.kept, self.of_items = Memo(lock), Memo(lock)
        self._by_reader, self._by_article = Memo(lock), Memo(lock)
        self._impression_count = len(log.impressions.user)
        self.shown_items, self._shown_count = log.impressions.item, len(log.impressions.item)
        # Each is told a channel, and the entries that its readers have gained.
        self.followers: list[Callable[[str, Entries], None]] = []
        self._keyed: list[tuple[Lists, str]] = []

    def by_reader(self, channel: str) -> Lists:
        """All events, by (time, item). The target's have `seconds` and `marks_of`, and SHOWN's an `impression`."""
        return self._by_reader(channel, lambda: self.keyed_by("user", self._from_log(channel)))

    def by_article(self, channel: str) -> Lists:
        """The times of the events that `count`. SHOWN's have the number of their `impression`."""

        def build() -> Lists:
            return self.keyed_by("item", Lists.of(by_time(_of_articles(self.counted(channel))), len(self.items)))

        return self._by_article(channel, build)

    def counted(self, channel: str, users: np.ndarray | None = None) -> Entries:
        """The entries of `by_reader` that have a time and are on articles."""
        return self._counted(self.by_reader(channel).entries(users))

    def impressions(self, first: int = 0) -> Entries:
        """Each one's `time`, `user`, `page`, `labelled`, `size` and `offset` in `shown_items`, from this number on."""
        return {name: column[first : self._impression_count] for name, column in self._impressions.items()}

    def keyed_by(self, kind: str, lists: Lists) -> Lists:
        """From now on the lists have a key for each `user`, or each `item`."""
        self._keyed.append((lists, kind))
        self._make_keys()
        return lists

    def get_ready_to_grow(self) -> None:
        """So that the first event does not wait while the mapped log is copied."""
        for lists, _ in self._keyed:
            lists.get_ready_to_grow()

    def user_order(self, user: np.ndarray) -> np.ndarray:
        """Numbers that sort as these rows would in a fresh log, whose rows go by id. They settle ties in time."""
        if len(self.user_ids) == len(self.log.users):
            return user
        return self.user_ids.gather(user).rank("dense").fill_null(0).to_numpy()

    def item_order(self, item: np.ndarray) -> np.ndarray:
        """Likewise."""
        if len(self.items) == len(self.log.items):
            return item
        key = pl.coalesce("article " + pl.col("article_id"), "text " + pl.col("title"))
        return self.items.select("article_id", "title")[item].select(key.rank("dense").fill_null(0)).to_numpy().ravel()

    def item_rows(self, article_ids: Sequence[str | None], texts: Sequence[str | None]) -> np.ndarray:
        """Of each event's article, or else of its text. PADDING for one that is not known."""
        rows = self.articles.rows(article_ids, PADDING)
        if None in article_ids:
            rows = np.where([name is None for name in article_ids], self.texts.rows(texts, PADDING), rows)
        return rows

    def add_readers(self, ids: Sequence[str | None], nameless: int) -> None:
        """Gives a row to each that has none, and then adds so many without an id."""
        new = self.readers.unknown(ids)
        if new or nameless:
            self.readers.add(new, len(self.user_ids))
            own, added = self.log.users["user_id"], pl.Series([*new, *[None] * nameless], dtype=pl.String)
            later = pl.concat([self.user_ids[len(own) :], added], rechunk=True)
            self.user_ids = pl.concat([own, later], rechunk=False)  # the log's are too many to copy each time
            self._make_keys()

    def add_items(self, article_ids: Sequence[str | None], texts: Sequence[str | None]) -> None:
        """Gives a row, blank but for that, to each that has none."""
        for name, names, ids in (("article_id", self.articles, article_ids), ("title", self.texts, texts)):
            if new := names.unknown(ids):
                first = len(self.items)
                names.add(new, first)
                items = pl.concat([self.items, pl.DataFrame({name: new})], how="diagonal", rechunk=True)
                self._revise(items, np.arange(first, len(items)))
                self._make_keys()

    def describe(self, articles: pl.DataFrame) -> None:
        """Each id's last row takes the place of its row, and is then listed."""
        rows, source = self.articles.rows(articles["article_id"].to_list(), PADDING), np.arange(len(self.items))
        np.maximum.at(source, rows, len(self.items) + np.arange(len(articles)))
        self._revise(pl.concat([self.items, articles])[source], rows)
        self.listed[rows] = True

    def holds(self, channel: str, events: Entries) -> np.ndarray:
        """Whether each is known already, with as long a reading time."""
        if channel not in self.channels:
            return np.zeros(len(events["key"]), bool)
        lists = self.by_reader(channel)
        places, owner = lists.at(events["key"], events["time"])
        same = lists.item[places] == events["item"][owner]
        if "seconds" in lists.columns:
            same &= lists.columns["seconds"][places] >= events["seconds"][owner]
        return np.bincount(owner[same], minlength=len(events["key"])) > 0

    def holds_impression(self, user: int, time: int, items: np.ndarray) -> bool:
        """Whether the reader was shown exactly these at that time."""
        lists = self.by_reader(SHOWN)
        places, _ = lists.at(np.array([user]), np.array([time]))
        shown, number = lists.item[places], lists.columns["impression"][places]
        return any(set(shown[number == one]) == set(items) for one in set(number))

    def observe(self, channel: str, events: Entries) -> None:
        """`key` is the reader. They may come in any order, and late. One that is already known counts once."""
        if not len(events["key"]):
            return
        if channel not in (SHOWN, *self.channels):
            self.channels.append(channel)
        lists = self.by_reader(channel)
        known = lists.cut(events)
        merged = joined([known, events])
        identity = [merged["key"], merged["time"], *([merged["impression"]] if channel == SHOWN else [])]
        copies = sort_rows(*identity, self.item_order(merged["item"]))
        rows = copies.order if channel == SHOWN else copies.firsts  # a list may hold an article twice
        kept = taken(merged, rows)
        if "seconds" in kept:
            kept["seconds"] = np.maximum.reduceat(merged["seconds"][copies.order], np.flatnonzero(copies.starts))
        lists.extend(kept)

        if len(times := events["time"][is_timed(events["time"])]):
            self.observed = min(self.observed[0], int(times.min())), max(self.observed[1], int(times.max()) + 1)
        gained = self._counted(taken(kept, rows >= len(known["key"])))
        if not len(gained["key"]):
            return
        if by_article := self._by_article.values.get(channel):
            new = _of_articles(gained)
            by_article.extend(by_time(joined([by_article.cut(new), new])))
        for follower in self.followers:
            follower(channel, gained)

    def observe_impressions(self, shown: Impressions) -> None:
        """Each must be new."""
        first, columns = self._impression_count, self._impressions
        self._impression_count += len(shown.user)
        for name, values in _facts(shown, self._shown_count).items():
            columns[name] = grown(columns[name], self._impression_count)
            columns[name][first : self._impression_count] = values
        start, self._shown_count = self._shown_count, self._shown_count + len(shown.item)
        self.shown_items = grown(self.shown_items, self._shown_count)
        self.shown_items[start : self._shown_count] = shown.item
        self.observe(SHOWN, {"key": shown.user.repeat(np.diff(shown.offsets)), **_exposures(shown, first)})

    @property
    def _impressions(self) -> Entries:
        return self.kept("impressions", lambda: _facts(self.log.impressions, 0))

    def _make_keys(self) -> None:
        for lists, kind in self._keyed:
            if len(lists.start) < (count := len(self.user_ids if kind == "user" else self.items)):
                lists.make_keys(count)

    def _revise(self, items: pl.DataFrame, rows: np.ndarray) -> None:
        self.items, self.listed = items, np.pad(self.listed, (0, len(items) - len(self.listed)))
        self.revisions.append(rows)
        self.of_items.values.clear()

    def _counted(self, entries: Entries) -> Entries:
        is_article = self.of_items("is article", lambda: self.items["article_id"].is_not_null().to_numpy())
        kept = is_timed(entries["time"]) & is_article[entries["item"]]
        return entries if kept.all() else taken(entries, kept)

    def _from_log(self, channel: str) -> Lists:
        log = self.log
        if channel == SHOWN:
            first = np.searchsorted(log.impressions.user, np.arange(len(log.users) + 1))
            return Lists(log.impressions.offsets[first], **_exposures(log.impressions, 0))
        if channel not in log.channels:
            return Lists(np.zeros(len(log.users) + 1, np.int64), time=log.clicks.time[:0], item=log.clicks.item[:0])
        timeline = log.channels[channel]
        more = (
            {"seconds": log.reads.seconds, **marks_of(log.reads.context, self.marked)} if channel == log.target else {}
        )
        return Lists(timeline.offsets, time=timeline.time, item=timeline.item, **more)


class Revisions:
    """For what keeps something of each item. A call gives the rows that have come or changed since the last one."""

    def __init__(self, ledger: Ledger) -> None:
        self._all, self._seen = ledger.revisions, len(ledger.revisions)

    def __call__(self) -> np.ndarray | None:
        if self._seen == len(self._all):
            return None
        unseen, self._seen = self._all[self._seen :], len(self._all)
        return np.unique(np.concatenate(unseen))


def _facts(shown: Impressions, offset: int) -> Entries:
    own = {"time": shown.time, "user": shown.user, "page": shown.page, "labelled": shown.labelled}
    return own | {"size": np.diff(shown.offsets), "offset": offset + shown.offsets[:-1]}


def _exposures(shown: Impressions, first: int) -> Entries:
    number = row_numbers(shown.offsets)
    return {"time": shown.time[number], "item": shown.item, "impression": number + np.int32(first)}


def _of_articles(entries: Entries) -> Entries:
    return {"key": entries["item"]} | {name: entries[name] for name in ("time", "impression") if name in entries}
