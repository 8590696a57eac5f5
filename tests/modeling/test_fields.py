import jax
import jax.numpy as jnp
import numpy as np
import pytest

from newsjax.common.modeling.layers import mean_of_rows


@pytest.mark.parametrize("shape", [(7, 1), (7, 5), (2, 3, 12)])
def test_mean_pooling_and_its_gradient_are_those_of_a_matrix_product(shape):
    rng = np.random.default_rng(0)
    rows, ids, pull = rng.normal(size=(6, 4)), rng.integers(0, 6, shape), rng.normal(size=(*shape[:-1], 4))
    ids[0] = 0
    counts = (ids[..., None] == np.arange(6)).sum(-2) * (np.arange(6) != 0)
    shares = counts / np.maximum(counts.sum(-1, keepdims=True), 1)

    def both(rows, ids, pull):
        pooled, backward = jax.vjp(lambda rows: mean_of_rows(rows, ids), rows)
        return pooled, backward(pull)[0]

    pooled, gradient = jax.jit(both)(rows, ids, pull)
    np.testing.assert_allclose(pooled, shares @ rows, atol=1e-6)
    np.testing.assert_allclose(gradient, shares.reshape(-1, 6).T @ pull.reshape(-1, 4), atol=1e-6)


def test_bfloat16_rows_are_summed_in_float32():
    rows, ids = jnp.ones((2, 1), jnp.bfloat16), jnp.ones((1, 512), jnp.int32)
    pooled, gradient = jax.jit(jax.value_and_grad(lambda rows: mean_of_rows(rows, ids).sum()))(rows)
    assert (pooled, gradient[1, 0]) == (1, 1)
