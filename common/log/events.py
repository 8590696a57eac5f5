"""Builds the timelines of a log, and what is known of each read."""

import numpy as np
import polars as pl

from newsjax.common.log.columns import ColumnTypes, column, conformed, flags
from newsjax.common.log.log import Reads, Timeline
from newsjax.common.log.ragged import offsets_of, row_numbers
from newsjax.common.log.sorting import Runs, changes, sort_rows


def build_timeline(user: np.ndarray, time: np.ndarray, item: np.ndarray, users: int) -> tuple[Timeline, Runs]:
    """The timeline of the distinct events, and the run of copies behind each of them."""
    copies = sort_rows(user, time, item)
    rows = copies.firsts
    return Timeline(_offsets(user.take(rows), users), time.take(rows), item.take(rows)), copies


def build_reads(events: pl.DataFrame, clicks: Timeline, copies: Runs, context: ColumnTypes) -> tuple[Reads, Timeline]:
    """`Log.reads` and `Log.first_reads`, from the target channel's rows and what `build_timeline` made of them."""
    user = row_numbers(clicks.offsets)
    rows = sort_rows(user, clicks.item).firsts
    first = np.zeros(len(user), bool)
    first[rows] = True
    first_reads = Timeline(_offsets(user[first], len(clicks.offsets) - 1), clicks.time[rows], clicks.item[rows])

    seconds = np.zeros(len(user), np.float32)
    if "read_seconds" in events:
        known = events["read_seconds"].cast(pl.Float32).fill_nan(None)
        seconds += known.fill_null(0).to_numpy().take(copies.least(known, descending=True))
    session = user
    if "session_id" in events:
        # Only one user's sessions are ever compared, and 64 bits tell those apart. Null is a session like any other.
        session = column(events, "session_id").hash().to_numpy().take(copies.least(column(events, "session_id")))
    reads = Reads(
        first=first,
        in_impression=_any(flags(events, "in_impression"), copies),
        held_out=~_any(~flags(events, "held_out"), copies),
        session_depth=_session_depth(user, session),
        seconds=seconds,
        context=pl.DataFrame([values.gather(copies.least(values)) for values in conformed(events, context)]),
    )
    return reads, first_reads


def _offsets(user: np.ndarray, users: int) -> np.ndarray:
    return np.searchsorted(user, np.arange(users + 1, dtype=user.dtype)).astype(np.int64)


def _any(values: np.ndarray, copies: Runs) -> np.ndarray:
    if values.all() or not values.any():
        return np.full(len(copies.firsts), values.any())
    return np.logical_or.reduceat(values.take(copies.order), np.flatnonzero(copies.starts))


def _session_depth(user: np.ndarray, session: np.ndarray) -> np.ndarray:
    """The events before each in its (user, session). A session may be in several stretches, between others."""
    start = np.flatnonzero(changes(user) | changes(session))
    length = np.diff(start, append=len(user))
    stretches = sort_rows(user[start], session[start])
    before = offsets_of(length[stretches.order])[:-1]
    start[stretches.order] -= before - np.maximum.accumulate(before * stretches.starts)
    return np.arange(len(user), dtype=np.int32) - np.repeat(start.astype(np.int32), length)
