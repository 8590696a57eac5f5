"""Each reader's first event on each article, listed both ways, so that a walk can go from either to the other."""

import numpy as np

from newsjax.common.log.compiled import compiled
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import Entries, Lists, joined, taken
from newsjax.common.log.sorting import sort_rows


class FirstReads:
    """Of one channel's timed events on articles. It follows the ledger.

    Attributes:
        by_reader: with the column `item`.
        by_article: by (time, reader), with the columns `user`, and `rank`, the entry's place in that reader's list,
            and the events' `marks_of`.
    """

    def __init__(self, ledger: Ledger, channel: str) -> None:
        self._ledger, self._channel = ledger, channel
        reads = self._reads_of(None)
        self.by_reader = ledger.keyed_by("user", Lists.of(_of_readers(reads), len(ledger.user_ids)))
        self.by_article = ledger.keyed_by("item", Lists.of(self._in_order(_turned(reads)), len(ledger.items)))
        ledger.followers.append(self._follow)

    def _reads_of(self, users: np.ndarray | None) -> Entries:
        events = self._ledger.counted(self._channel, users)
        rank = _ranks(events["key"], events["item"], len(self._ledger.items))
        reads = _of_readers(events) | _marks(events) | {"rank": rank}
        return reads if rank.min(initial=0) >= 0 else taken(reads, rank >= 0)

    def _follow(self, channel: str, gained: Entries) -> None:
        """A late event moves its reader's later reads along, and may show that one of them was not the first."""
        if channel != self._channel:
            return
        outdated = self.by_reader.cut(gained)
        reads = self._reads_of(np.unique(gained["key"]))
        reads = taken(reads, reads["rank"] >= self.by_reader.stop[reads["key"]] - self.by_reader.start[reads["key"]])
        if not len(reads["key"]):
            return
        self.by_reader.extend(reads)
        new = _turned(reads)
        ends = self.by_article.cut(new)
        stays = ~np.isin(_pairs(ends["key"], ends["user"]), _pairs(outdated["item"], outdated["key"]))
        self.by_article.extend(self._in_order(joined([taken(ends, stays), new])))

    def _in_order(self, reads: Entries) -> Entries:
        runs = sort_rows(reads["key"], reads["time"])
        if len(runs.tied):  # readers of one moment go by id
            rows = runs.order[runs.tied]
            ties = sort_rows(np.cumsum(runs.starts[runs.tied]), self._ledger.user_order(reads["user"][rows]))
            runs.order[runs.tied] = rows[ties.order]
        return taken(reads, runs.order)


def first_reads(ledger: Ledger, channel: str) -> FirstReads:
    return ledger.kept((FirstReads, channel), lambda: FirstReads(ledger, channel))


def _of_readers(reads: Entries) -> Entries:
    return {name: reads[name] for name in ("key", "time", "item")}


def _marks(reads: Entries) -> Entries:
    return {name: column for name, column in reads.items() if name.startswith("context.")}


def _turned(reads: Entries) -> Entries:
    return {"key": reads["item"], "time": reads["time"], "user": reads["key"], "rank": reads["rank"]} | _marks(reads)


def _pairs(item: np.ndarray, user: np.ndarray) -> np.ndarray:
    return item.astype(np.int64) << 32 | user


@compiled
def _ranks(user: np.ndarray, item: np.ndarray, items: int) -> np.ndarray:
    """For events that are sorted by user: how many articles the user had read before each, or -1 for a repeat."""
    ranks, last_reader, count = np.full(len(user), -1, np.int32), np.full(items, -1, np.int32), 0
    for event in range(len(user)):
        if event and user[event] != user[event - 1]:
            count = 0
        if last_reader[item[event]] != user[event]:
            last_reader[item[event]], ranks[event] = user[event], count
            count += 1
    return ranks
