import jax
import numpy as np

from tests.dfm.reference import build


def test_the_softmax_loss_ignores_padding():
    logits = np.log([[2.0, 1, 1], [1, 3, 50], [1, 1, 1]])
    labels, mask = np.tile([1.0, 0, 0], (3, 1)), np.array([[1, 1, 1], [1, 1, 0], [0, 0, 0]], bool)
    loss, gradient = jax.jit(jax.value_and_grad(build("baselines.nrms").loss))(logits, labels, mask)
    np.testing.assert_allclose(loss, np.log(2) + np.log(4), rtol=1e-6)
    np.testing.assert_allclose(gradient, [[-0.5, 0.25, 0.25], [-0.75, 0.75, 0], [0, 0, 0]], atol=1e-6)


def test_the_logistic_loss_counts_each_candidate():
    loss = build("baselines.nrms", objective="logistic").loss(
        np.zeros((1, 3), np.float32), np.eye(1, 3), np.array([[1, 1, 0]], bool)
    )
    np.testing.assert_allclose(loss, 2 * np.log(2), rtol=1e-6)
