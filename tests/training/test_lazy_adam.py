import jax
import numpy as np

from newsjax.common.training.lazy_adam import embeddings, lazy_adam, sum_repeats


def test_the_update_equals_a_numpy_lazy_adam():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(30, 4)).astype(np.float32)
    table[0] = 0
    expected, first, second = table.astype(np.float64), np.zeros((30, 4)), np.zeros((30, 4))
    start = table = np.pad(table, ((0, 0), (0, 8)))

    @jax.jit
    def update(table, ids, gradient, step):
        touched = sum_repeats(ids.reshape(3, 4), gradient.reshape(3, 4, 4))  # from three devices
        return lazy_adam(table, *touched, step=step, learning_rate=0.1, l2=0.5)

    for step in range(8):
        ids, gradient = rng.integers(20, size=12), rng.normal(size=(12, 4)).astype(np.float32)
        ids[0] = 0
        table = update(table, ids, gradient, step)
        for row in set(ids) - {0}:
            total = gradient[ids == row].sum(0) + 0.5 * expected[row]
            first[row] = 0.9 * first[row] + 0.1 * total
            second[row] = 0.999 * second[row] + 0.001 * total**2
            mean, square = first[row] / (1 - 0.9 ** (step + 1)), second[row] / (1 - 0.999 ** (step + 1))
            expected[row] -= 0.1 * mean / (np.sqrt(square) + 1e-8)
    np.testing.assert_allclose(embeddings(table), expected, atol=2e-5)
    np.testing.assert_array_equal(table[20:], start[20:])
    assert not np.asarray(table[0]).any()
