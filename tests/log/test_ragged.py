from itertools import pairwise

import numpy as np
import pytest

from newsjax.common.log import ragged, searching


@pytest.mark.parametrize("seed", range(40))
def test_every_function_equals_a_loop_over_rows(seed):
    rng = np.random.default_rng(seed)
    rows = [np.sort(rng.integers(1, 9, rng.integers(0, seed + 1))) for _ in range(rng.integers(1, 8))]
    values, offsets = np.concatenate(rows), ragged.offsets_of(np.array([len(row) for row in rows]))
    assert [values[a:b].tolist() for a, b in pairwise(offsets)] == [r.tolist() for r in rows]
    assert ragged.row_numbers(offsets).tolist() == [number for number, row in enumerate(rows) for _ in row]

    picks = rng.integers(0, len(rows), seed % 7)
    start, stop = offsets[picks], offsets[picks + 1]
    index, picked_offsets = ragged.spans(start, stop)
    assert values[index].tolist() == [value for pick in picks for value in rows[pick]]
    assert np.diff(picked_offsets).tolist() == [len(rows[pick]) for pick in picks]
    assert ragged.padded(values, start, stop, 4).tolist() == [[*rows[pick], 0, 0, 0, 0][:4] for pick in picks]

    wanted = rng.integers(0, 10, (len(picks), 3))
    expected = [(offsets[p] + np.searchsorted(rows[p], row)).tolist() for p, row in zip(picks, wanted, strict=True)]
    assert searching.bisect(values, start[:, None], stop[:, None], wanted).tolist() == expected


def test_padding_keeps_further_axes():
    rows = ragged.padded(np.array([[1, 2], [3, 4]]), np.array([1]), np.array([2]), 2)
    assert rows.tolist() == [[[3, 4], [0, 0]]]
