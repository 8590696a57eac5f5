"""The one log type: integer arrays with offsets, in an order that does not depend on the files' order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from newsjax.common.read_options import Kind

# Rows of `Log.items`, and of every vocabulary.
PADDING = 0
UNKNOWN = 1
RESERVED = 2
# The row of `Log.users` that has no past.
NOBODY = 0
# The channel made of `Impressions.page`. Unlabelled files hold it too, so frozen feedback does not hide it.
PAGES = "shown_on"
# Stands for a channel where the candidates of logged impressions are meant.
SHOWN = "(shown)"
# The page of a request from a file without that column. It sees no page at all, not even those of earlier impressions.
PAGELESS = -1


@dataclass(frozen=True)
class Timeline:
    """Each user's events: user u's lie at `offsets[u]:offsets[u + 1]`, sorted by (time, item)."""

    offsets: np.ndarray  # int64
    time: np.ndarray  # int64
    item: np.ndarray  # int32 rows of Log.items


@dataclass(frozen=True)
class Reads:
    """More about each event of the target channel, aligned with its timeline."""

    first: np.ndarray  # bool: the user's first read of this article
    in_impression: np.ndarray  # bool: a click of one of Log.impressions
    held_out: np.ndarray  # bool: found only in the data set's own test part
    session_depth: np.ndarray  # int32: the reads before it in its session; without sessions, the user's reads
    seconds: np.ndarray  # float32 reading time, 0 where unknown
    context: pl.DataFrame  # the `context.*` fields, under those names; no columns if there are none


@dataclass(frozen=True)
class Impressions:
    """What was shown, sorted by (user, time, candidates). Candidates lie at `offsets`, sorted by item."""

    user: np.ndarray  # int32
    time: np.ndarray  # int64
    page: np.ndarray  # int32 item that it was shown on, or PADDING
    labelled: np.ndarray  # bool
    held_out: np.ndarray  # bool
    offsets: np.ndarray  # int64
    item: np.ndarray  # int32
    clicked: np.ndarray  # bool, False where unlabelled
    position: np.ndarray  # int16 from 0, or -1; empty if the log has no positions
    truth: np.ndarray  # float32 true click probabilities; empty unless simulated
    context: pl.DataFrame  # as Reads.context


@dataclass(frozen=True)
class Log:
    """A whole log. Its arrays are read-only memory maps.

    Attributes:
        items: two all-null rows (PADDING, UNKNOWN), every article sorted by id, then each distinct text of the text
            events, sorted, as a title with a null id. It has every column of `Tables.articles`, null where the log
            lacks it, with article_id a String, and the `article.*` fields under those names.
        articles_end: the rows of `items` below this are not texts.
        listed: for each item, whether the articles table has it. No other is drawn or recommended.
        users: an all-null row (NOBODY), another for each anonymous event, then every user sorted by user_id, with
            the `user.*` fields.
        channels: the target channel first, then the others by name.
        first_reads: each user's distinct articles in the target channel with the time of the first read, but sorted
            by item.
        counts: what reading met: duplicates, events on unknown articles and so on.
        notes: what reading decided that the user should know.
        fingerprint: a hash of the content, the same for any format and row order.
    """

    items: pl.DataFrame
    articles_end: int
    listed: np.ndarray
    users: pl.DataFrame
    channels: Mapping[str, Timeline]
    reads: Reads
    first_reads: Timeline
    impressions: Impressions
    fields: Mapping[str, Kind]
    format: str
    feedback: str
    synthetic: bool
    counts: Mapping[str, int]
    notes: list[str]
    fingerprint: str

    @property
    def target(self) -> str:
        """The name of the channel whose clicks are predicted."""
        return next(iter(self.channels))

    @property
    def clicks(self) -> Timeline:
        return self.channels[self.target]
