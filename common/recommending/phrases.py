"""The words for each kind of reason. Each function gives a text for every pick, or None."""

import numpy as np
import polars as pl

from newsjax.common.features.tokens import words
from newsjax.common.log.clock import Clock
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.log import PAGES, SHOWN
from newsjax.common.log.splits import DAY, HOUR, MINUTE
from newsjax.common.log.tallies import count_events
from newsjax.common.tabular.times import format_time

Words = list[str | None]

NO_CAUSE = "no single cause"
_WINDOWS = {"10 minutes": 10 * MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_TELLING_WORD = 5  # letters
_TELLING_CATEGORIES = 5  # among fewer, sharing one says little
_ENOUGH = 5  # events, for a window to be the one that is named


def events(clock: Clock, channel: str, item: np.ndarray, time: np.ndarray) -> Words:
    """As in `read 412 times in the last hour`: the shortest window with enough events, or else with all of them."""
    counts = np.column_stack([count_events(clock, channel, item, time, window) for window in _WINDOWS.values()])
    chosen = (counts >= np.minimum(counts[:, -1:], _ENOUGH)).argmax(1)
    verb = {SHOWN: "shown", PAGES: "opened", clock.log.target: "read"}.get(channel)
    horizon = int(clock.horizon(channel, time[:1])[0])
    when = [f"the last {one}" if horizon == time[0] else f"the {one} before {format_time(horizon)}" for one in _WINDOWS]

    def what(count: int) -> str:
        if not verb:
            return _so_many(count, f"{channel} event")
        return f"{verb} once" if count == 1 else f"{verb} {count} times"

    found = zip(counts[np.arange(len(item)), chosen].tolist(), chosen.tolist(), strict=True)
    return [f"{what(count)} in {when[window]}" if count else None for count, window in found]


def age(clock: Clock, item: np.ndarray, time: np.ndarray) -> Words:
    """As in `published 3 hours ago`."""
    published = clock.published[item]
    dated = published < time
    elapsed = time - np.where(dated, published, clock.first_known[item] - 1)

    def ago(period: int) -> str:
        name, unit = ("minute", MINUTE) if period < HOUR else ("hour", HOUR) if period < 2 * DAY else ("day", DAY)
        return f"{_so_many(max(period // unit, 1), name)} ago"

    found = zip(dated.tolist(), elapsed.tolist(), strict=True)
    return [
        f"{'published' if known else 'first seen'} {ago(period)}" if period > 0 else None for known, period in found
    ]


def read(ledger: Ledger, item: np.ndarray, pick: np.ndarray, *, together: np.ndarray, by_text: np.ndarray) -> Words:
    """Names the reader's `item`. It is called like the pick only if an editor could see why, or text vectors say so."""
    about = _described(ledger, np.append(item, pick))
    said: Words = []
    for own, other, is_together, is_alike in zip(item.tolist(), pick.tolist(), together, by_text, strict=True):
        name, traits = about[own]
        link = "read with" if is_together else "like" if is_alike or traits & about[other][1] else "after reading"
        said.append(name and f'{link} "{name}"')
    return said


def _described(ledger: Ledger, items: np.ndarray) -> dict[int, tuple[str | None, set[str]]]:
    """Each one's name, and what it may share with another."""
    known: dict[int, tuple[str | None, set[str]]] = ledger.of_items(_described, dict)
    if missing := list(set(items.tolist()) - known.keys()):
        by_category = ledger.of_items("categories", ledger.items["category"].n_unique) >= _TELLING_CATEGORIES
        columns = "article_id", "title", "category", "topics", "entities", words(pl.col("title")).alias("words")
        for item, row in zip(missing, ledger.items[missing].select(columns).iter_rows(named=True), strict=True):
            traits = {word for word in row["words"] or () if len(word) >= _TELLING_WORD}
            traits.update(row["topics"] or (), row["entities"] or (), [row["category"]] if by_category else ())
            known[item] = row["title"] or row["article_id"], traits - {None}
    return known


def _so_many(count: int, name: str) -> str:
    return f"{count} {name}" if count == 1 else f"{count} {name}s"
