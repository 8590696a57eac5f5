import numpy as np
import pytest

from newsjax.common.log import sorting
from newsjax.common.log.sorting import sort_rows
from newsjax.common.tabular.tables import UNTIMED


@pytest.mark.parametrize("seed", range(60))
def test_sort_rows_equals_lexsort(seed, monkeypatch):
    monkeypatch.setattr(sorting, "_BLOCK", 50)
    rng = np.random.default_rng(seed)
    size = [0, 1, 2, 64, 65, 3000][seed % 6]
    pools = [
        np.array([UNTIMED, UNTIMED + 1, UNTIMED + 2**40, -1, 0, 1_700_000_000_000, 1_700_000_000_001]),
        np.array([-(2**63), -(2**63) + 1, 2**63 - 2, 2**63 - 1]),
        np.array([-(2**31), 0, 1, 2**31 - 1], np.int32),
        np.array([-1, 0, 2**15 - 1], np.int16),
        np.array([False, True]),
        np.array([7]),
        rng.integers(0, 2**64, 9, np.uint64),
    ]
    columns = [rng.choice(pools[pool], size) for pool in rng.integers(0, len(pools), rng.integers(1, 5))]
    runs = sort_rows(*columns)
    assert runs.order.tolist() == np.lexsort(columns[::-1]).tolist()
    keys = list(zip(*(column[runs.order].tolist() for column in columns), strict=True))
    assert runs.starts.tolist() == [place == 0 or key != keys[place - 1] for place, key in enumerate(keys)]


def test_best_first_is_a_stable_sort_of_falling_scores():
    scores = np.random.default_rng(0).choice(np.array([-np.inf, -2.5, -0.0, 0, 1e-30, 3], np.float32), 200)
    np.testing.assert_array_equal(sorting.best_first(scores), np.argsort(-scores, kind="stable"))
