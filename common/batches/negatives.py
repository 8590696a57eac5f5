"""Articles that a reader did not click, to set against one that they did."""

import numpy as np

from newsjax.common.log.clock import Clock
from newsjax.common.log.log import PADDING
from newsjax.common.log.pools import Pool
from newsjax.common.log.ragged import offsets_of
from newsjax.common.log.requests import Requests
from newsjax.common.tabular.tables import UNTIMED_END

_ROUNDS = 6


def sampled_negatives(
    pool: Pool, clock: Clock, user: np.ndarray, time: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """[clicks, count] distinct items that the user had not read by then; PADDING, last, where the pool runs out.

    What the user reads later stays in: leaving it out would tell the future. An untimed history is left out whole.
    """
    found = np.full((len(user), count), PADDING, np.int32)
    short, before = np.arange(len(user)), np.maximum(time + 1, UNTIMED_END)
    for attempt in range(_ROUNDS):
        drawn = pool.draw(time[short], rng.random((len(short), (count + 1) << attempt)))
        drawn *= ~clock.has_read(user[short, None], drawn, before[short, None])
        found[short] = _first_distinct(np.concatenate([found[short], drawn], 1), count)
        short = short[found[short, -1] == PADDING]
        if not len(short):
            break
    return found


def logged_negatives(requests: Requests, count: int, rng: np.random.Generator) -> np.ndarray:
    """[requests, count] flat indices of non-clicks, each equally likely, repeated only if too few; -1 if none."""
    skipped = ~requests.columns["label"]
    before = offsets_of(skipped)[requests.offsets]
    start, number = before[:-1, None], np.diff(before)[:, None]
    spread = (rng.random((len(requests), 1)) * number).astype(np.int64) + np.arange(count) * number // count
    index = np.where(number > 0, start + spread % np.maximum(number, 1), -1)
    return np.append(np.flatnonzero(skipped), -1)[index]


def _first_distinct(items: np.ndarray, count: int) -> np.ndarray:
    """Each row's first `count` distinct items other than PADDING, in their order."""
    if count == 1:
        return np.take_along_axis(items, (items != PADDING).argmax(1)[:, None], 1)
    width = items.shape[1]
    item, place = np.divmod(np.sort(items.astype(np.int64) * width + np.arange(width)), width)
    fresh = np.diff(item, prepend=PADDING) != 0
    return np.sort(np.where(fresh, place << 32 | item, width << 32))[:, :count] & 0xFFFFFFFF
