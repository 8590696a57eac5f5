import jax
import numpy as np
from jax.test_util import check_grads

from newsjax.dan.ann import ANN


def test_works_alone_and_its_gradient_equals_finite_differences():
    rng, ann = np.random.default_rng(0), ANN(16)
    items, queries = rng.normal(size=(2, 3, 5)).astype("f"), rng.normal(size=(2, 4, 7)).astype("f")
    mask = np.array([[[True, True, False]], [[False, False, False]]])
    params = jax.jit(ann.init)(jax.random.key(0), items, queries, mask)
    attend = jax.jit(lambda *inputs: ann.apply(*inputs, mask))
    interest, weights = attend(params, items, queries)
    np.testing.assert_allclose(np.sum(weights, -1), [[1] * 4, [0] * 4], atol=1e-6)
    np.testing.assert_allclose(interest, np.asarray(weights) @ items, atol=1e-6)
    check_grads(attend, (params, items, queries), order=1, modes=["rev"], eps=1e-3)
