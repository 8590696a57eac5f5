import numpy as np
import pytest

from newsjax.common.evaluation.calibration import best_shift, best_weight
from newsjax.common.evaluation.evaluate import Scored, probability


@pytest.mark.parametrize("error", [-20.0, 0.0, 3.0])
def test_the_shift_makes_the_mean_score_the_click_rate(error):
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1, 5000).astype(np.float32)
    labels = rng.random(5000) < probability(logits)
    shift = best_shift(logits + error, labels)
    assert probability(logits + error + shift).mean() == pytest.approx(labels.mean(), rel=1e-4)


@pytest.mark.parametrize("rates", [False, True])
@pytest.mark.parametrize("weight", [0.05, 0.45, 1.0])
def test_the_weight_is_how_far_the_model_can_be_trusted(weight, rates):
    rng = np.random.default_rng(0)
    freshness, own = rng.normal(size=(2, 200_000)).astype(np.float32)
    labels = rng.random(len(own)) < probability(freshness + weight * own - 5)
    scored = Scored(own, labels, np.arange(0, len(own) + 1, 200), own[:0])
    assert best_weight(scored, freshness, rates=rates) == weight
