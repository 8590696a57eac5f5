import jax
import numpy as np
import pytest

from newsjax.dan.pooling import max_pool


@pytest.mark.parametrize("seed", range(12))
def test_equals_a_loop_over_windows_and_gives_a_tie_to_the_first(seed):
    rng = np.random.default_rng(seed)
    size, window, stride = (tuple(rng.integers(1, most, 2).tolist()) for most in (10, 5, 4))
    maps = rng.integers(-3, 3, (size[0], 2, size[1], 3)).astype(np.float32)
    rows, columns = np.minimum(window, size)
    pooled = np.zeros(((size[0] - rows) // stride[0] + 1, 2, (size[1] - columns) // stride[1] + 1, 3))
    weights, gradient = rng.normal(size=pooled.shape), np.zeros_like(maps)
    for i, n, j, f in np.ndindex(pooled.shape):
        cells = np.s_[i * stride[0] : i * stride[0] + rows, n, j * stride[1] : j * stride[1] + columns, f]
        pooled[i, n, j, f] = maps[cells].max()
        gradient[cells][np.unravel_index(maps[cells].argmax(), (rows, columns))] += weights[i, n, j, f]

    @jax.jit
    def run(maps, weights):
        value, pull_back = jax.vjp(lambda maps: max_pool(maps, window, stride), maps)
        return max_pool(maps, window, stride), value, *pull_back(weights)

    for ours, expected in zip(run(maps, weights), (pooled, pooled, gradient), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
