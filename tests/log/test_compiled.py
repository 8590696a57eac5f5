import numba
import numpy as np

from newsjax.common.log.compiled import compiled, halved


def test_halving_is_exact_to_rounding_and_never_subnormal():
    times = np.random.default_rng(0).uniform(0, 60, 200).astype(np.float32)
    np.testing.assert_allclose([halved(one) for one in times], np.exp2(-times), rtol=1e-6)
    assert halved(np.float32(np.inf)) == 2.0**-60


def test_a_loop_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise RuntimeError("cannot cache function: no locator available")

    def total(values):
        return values.sum()

    monkeypatch.setattr(numba.core.dispatcher.Dispatcher, "enable_caching", refuse)
    before = numba.config.CACHE_DIR
    assert compiled(total)(np.arange(4)) == 6
    assert before == numba.config.CACHE_DIR
