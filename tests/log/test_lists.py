"""Lists that grow, against plain Python ones."""

import numpy as np
import pytest

from newsjax.common.log.lists import Lists, by_time, joined
from newsjax.common.log.tallies import Tally

KEYS, HALF_LIFE = 60, 5000


@pytest.mark.parametrize("seed", range(3))
def test_lists_and_their_tallies_stay_right_while_vacant_room_is_used_again(seed):
    rng = np.random.default_rng(seed)

    def draw(count, now):
        key = ((rng.zipf(1.3, count) + now // 1000) % KEYS).astype(np.int32)
        time = now - rng.exponential(300, count).astype(np.int64)  # some are late
        return {"key": key, "time": time, "item": (key + time).astype(np.int32)}

    everything = by_time(draw(500, 0))
    lists = Lists.of(everything, KEYS)
    tally, keys = Tally(lists, [HALF_LIFE]), np.arange(KEYS)
    for now in range(100, 30_000, 100):
        new = draw(20, now)
        lists.extend(by_time(joined([lists.cut(new), new])))
        everything = by_time(joined([everything, new]))
        np.testing.assert_equal(lists.entries(), everything)
        then = rng.integers(now + 100)
        weights = np.exp2((everything["time"] - then) / HALF_LIFE) * (everything["time"] < then)
        found = tally.before(keys, np.full(KEYS, then)).sums[0, 0]
        np.testing.assert_allclose(found, np.bincount(everything["key"], weights, KEYS), rtol=1e-5)
    assert len(lists.time) < 1.6 * len(everything["time"])


def test_getting_ready_to_grow_leaves_the_given_arrays_alone():
    time = np.arange(6)
    lists = Lists(np.array([0, 2, 6]), time=time)
    lists.get_ready_to_grow()
    assert not np.shares_memory(lists.time, time)
    np.testing.assert_equal(lists.entries(), {"key": np.repeat([0, 1], [2, 4]), "time": time})
