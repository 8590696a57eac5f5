import numpy as np
import polars as pl
import pytest

from newsjax.common.log.ids import rows_of, sorted_ids


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Int64, pl.UInt16])
@pytest.mark.parametrize("size", [0, 1, 20, 2000])
def test_rows_of_equals_a_dictionary(dtype, size, monkeypatch):
    monkeypatch.setattr("newsjax.common.log.ids._BLOCK", 300)
    rng = np.random.default_rng(size)
    keys = [None, None, "007", *map(str, rng.permutation(400)[:300]), None]
    ids = [None if number >= 400 else str(number) for number in rng.integers(0, 440, size)]
    found = rows_of(pl.Series(ids, dtype=pl.String).cast(dtype), pl.Series(keys), -5)
    assert found.dtype == np.int32
    assert found.tolist() == [keys.index(key) if key and key in keys else -5 for key in ids]


def test_ids_are_exact_text():
    keys = pl.Series(["007", "7", "9007199254740992", "9007199254740993"])
    assert rows_of(pl.Series([7, 9007199254740993]), keys, -1).tolist() == [1, 3]
    assert rows_of(pl.Series(["007", "07"]), keys, -1).tolist() == [0, -1]
    assert rows_of(pl.Series([7, -7, None]), keys, -1).tolist() == [1, -1, -1]
    assert rows_of(pl.Series([7] * 99, dtype=pl.Int8), keys, -1).tolist() == [1] * 99
    assert rows_of(pl.Series(["a"]), keys.clear(), -1).tolist() == [-1]
    columns = [pl.Series([9, 10, None]), pl.Series(["b", "9", "B"], dtype=pl.Categorical)]
    assert sorted_ids(columns).to_list() == ["10", "9", "B", "b"]
