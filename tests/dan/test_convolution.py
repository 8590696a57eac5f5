import itertools

import jax
import numpy as np
import pytest

from newsjax.dan.convolution import Interleaved, convolve


def plain(z, kernel, stride):
    maps = jax.lax.conv(z.swapaxes(0, 1)[:, None], kernel.transpose(2, 0, 1)[:, None], stride, "VALID", "highest")
    return maps.transpose(2, 0, 3, 1)


def assert_same_values_and_gradients(fast, slow, *inputs):
    weights = np.random.default_rng(0).normal(size=jax.eval_shape(slow, *inputs).shape).astype(np.float32)

    def run(function, inputs):
        value, pull_back = jax.vjp(function, *inputs)
        return value, *pull_back(weights)

    for ours, theirs in zip(*jax.jit(lambda inputs: (run(fast, inputs), run(slow, inputs)))(inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


def random_case(seed, rows):
    rng = np.random.default_rng(seed)
    width = rng.integers(4, 15)
    kernel = rng.normal(size=(rng.integers(1, rows + 1), rng.integers(1, width + 1), rng.integers(1, 4)))
    return rng, width, kernel


@pytest.mark.parametrize("seed", range(10))
def test_equals_lax_conv(seed):
    rows = 1 + 5 * seed
    rng, width, kernel = random_case(seed, rows)
    stride = (1 + seed % 4, int(rng.integers(1, 5)))
    z = rng.normal(size=(rows, 3, width))
    assert_same_values_and_gradients(lambda z, k: convolve(z, k, stride), lambda z, k: plain(z, k, stride), z, kernel)


@pytest.mark.parametrize("seed", range(10))
def test_interleaved_rows_equal_lax_conv(seed):
    pairs = 1 + 5 * seed
    rng, width, kernel = random_case(seed, 2 * pairs)
    stride = ((2, 4, 2, 3)[seed % 4], int(rng.integers(1, 5)))
    rows, table = rng.normal(size=(pairs, 3, width)), rng.normal(size=(20 if seed == 4 else 4, width))
    ids = rng.integers(len(table), size=(pairs, 3))

    def slow(rows, table, kernel):
        return plain(rows.repeat(2, 0).at[1::2].set(table[ids]), kernel, stride)

    def fast(rows, table, kernel):
        return convolve(Interleaved(rows, table, ids), kernel, stride)

    assert_same_values_and_gradients(fast, slow, rows, table, kernel)


def test_serves_the_papers_grid():
    rng = np.random.default_rng(0)
    z = Interleaved(rng.normal(size=(40, 2, 20)), rng.normal(size=(5, 20)), rng.integers(5, size=(40, 2)))
    grid = list(itertools.product(range(1, 6), (2, 3, 4)))
    sizes = [
        (rng.normal(size=(80 // a, 20 // b, 2)).astype("f"), (s, t))
        for (a, s), (b, t) in zip(grid, grid[::-1], strict=True)
    ]
    run = jax.jit(lambda z: [(convolve(z, k, stride), plain(z.dense(), k, stride)) for k, stride in sizes])
    for ours, theirs in run(z):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
