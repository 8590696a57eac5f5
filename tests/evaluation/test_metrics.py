import itertools
import math

import numpy as np
import pytest
from sklearn import metrics as oracle

from newsjax.common.evaluation import metrics
from newsjax.common.log.ragged import offsets_of

pytestmark = pytest.mark.filterwarnings("error")
KS = (1, 2, 3, 6, 50)


def sample(seed, size, tied):
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < 0.35
    scores = rng.normal(size=size) + labels
    return (scores.round() if tied else scores).astype(np.float32), labels


def one(scores, labels, ks=KS):
    found = metrics.per_impression(np.float32(scores), np.array(labels, bool), np.array([0, len(scores)]), ks)
    return {name: values.item() for name, values in found.items()}


def by_definition(ranked):
    """Every metric of labels that are listed from the top rank down."""
    ranks = [rank for rank, clicked in enumerate(ranked, 1) if clicked]
    pairs = [upper for upper, lower in itertools.combinations(ranked, 2) if upper != lower]
    found = {"group_auc": sum(pairs) / len(pairs), "mrr": sum(1 / rank for rank in ranks) / len(ranks)}
    for k in (5, 10):
        best = sum(1 / math.log2(1 + rank) for rank in range(1, min(k, len(ranks)) + 1))
        found[f"ndcg@{k}"] = sum(1 / math.log2(1 + rank) for rank in ranks if rank <= k) / best
    for k in KS:
        found[f"hr@{k}"] = float(ranks[0] <= k)
        found[f"map@{k}"] = sum(hits / rank for hits, rank in enumerate(ranks, 1) if rank <= k) / min(k, len(ranks))
    return found


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_pooled_metrics_equal_scikit_learn(seed, tied):
    scores, labels = sample(seed, 500, tied)
    assert metrics.auc(scores, labels) == pytest.approx(oracle.roc_auc_score(labels, scores), abs=1e-12)
    probabilities = 1 / (1 + np.exp(-scores.astype(np.float64)))
    assert metrics.logloss(scores, labels) == pytest.approx(oracle.log_loss(labels, probabilities), rel=1e-6)
    assert metrics.f1(scores, labels, 1.0) == pytest.approx(oracle.f1_score(labels, scores >= 1.0))

    precision, recall, _ = oracle.precision_recall_curve(labels, scores)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))
    assert oracle.f1_score(labels, scores >= metrics.best_threshold(scores, labels)) == pytest.approx(best)


@pytest.mark.parametrize("tied", [False, True])
def test_impressions_equal_scikit_learn(tied):
    offsets = offsets_of(np.random.default_rng(0).integers(0, 25, 60))
    scores, labels = sample(1, offsets[-1], tied)
    found = metrics.per_impression(scores, labels, offsets, [50])
    assert 40 < np.isfinite(found["mrr"]).sum() < 60
    for row, (start, stop) in enumerate(itertools.pairwise(offsets)):
        s, y = scores[start:stop], labels[start:stop]
        if y.all() or not y.any():
            assert all(np.isnan(values[row]) for values in found.values())
            continue
        assert found["group_auc"][row] == pytest.approx(oracle.roc_auc_score(y, s))
        for k in (5, 10):
            assert found[f"ndcg@{k}"][row] == pytest.approx(oracle.ndcg_score([y], [s], k=k))
        if not tied:  # scikit-learn gives a tie its last rank here
            assert found["map@50"][row] == pytest.approx(oracle.average_precision_score(y, s))


@pytest.mark.parametrize("seed", range(40))
def test_ties_give_the_mean_over_every_order(seed):
    rng = np.random.default_rng(seed)
    levels = np.repeat([2.0, 0.0, -1.5], rng.permutation([rng.integers(2, 6), rng.integers(4), rng.integers(3)]))
    labels = rng.permutation(np.arange(len(levels)) < rng.integers(1, len(levels)))
    ties = [itertools.permutations(labels[levels == level].tolist()) for level in (2.0, 0.0, -1.5)]
    orders = [by_definition(sum(order, ())) for order in itertools.product(*ties)]
    expected = {name: np.mean([order[name] for order in orders]) for name in orders[0]}
    shuffle = rng.permutation(len(levels))
    assert one(levels[shuffle], labels[shuffle]) == pytest.approx(expected, abs=1e-12)


def test_values_worked_by_hand():
    expected = {"group_auc": 0.5, "mrr": 0.625, "ndcg@5": 0.877215, "ndcg@10": 0.877215}
    expected |= {"hr@1": 1, "map@1": 1, "hr@3": 1, "map@3": 0.5, "hr@4": 1, "map@4": 0.75}
    assert one([4, 3, 2, 1], [1, 0, 0, 1], (1, 3, 4)) == pytest.approx(expected, abs=1e-6)


def test_a_constant_score_is_chance_wherever_the_click_stands():
    first, last = (one(np.zeros(101), np.arange(101) == place, [10]) for place in (0, 100))
    assert first == last
    assert (first["group_auc"], first["hr@10"]) == pytest.approx((0.5, 10 / 101))


def test_the_two_zeros_tie():
    labels = np.array([True, False])
    for scores in (np.float32([0.0, -0.0]), np.float32([-0.0, 0.0])):
        assert one(scores, labels) == one([1, 1], labels)
        assert metrics.auc(scores, labels) == 0.5
        assert metrics.f1(scores, labels, metrics.best_threshold(scores, labels)) == pytest.approx(2 / 3)


def test_extreme_scores_keep_their_order():
    scores = np.float32([np.inf, 3e38, 1.0000001, 1, 1e-30, 0, -1e-30, -1, -1.0000001, -3e38, -np.inf])
    for place in range(len(scores)):
        assert one(scores, np.arange(len(scores)) == place)["mrr"] == pytest.approx(1 / (place + 1))


def test_logloss_is_not_clipped():
    assert metrics.logloss(np.float32([1000, -1000]), np.array([False, False])) == 500
    assert metrics.logloss(np.float32([np.inf, -np.inf]), np.array([True, False])) == 0


def test_impressions_without_both_labels_are_nan_and_leave_the_others_alone():
    scores, labels = np.float32([5, 5, 1, 2, 9, 9]), np.array([1, 1, 1, 0, 0, 0], bool)
    found = metrics.per_impression(scores, labels, np.array([0, 0, 2, 2, 4, 6, 6]), KS)
    for name, value in by_definition([False, True]).items():
        np.testing.assert_allclose(found[name], [np.nan, np.nan, np.nan, value, np.nan, np.nan])


@pytest.mark.parametrize("impressions", [0, 2])
def test_no_candidates_at_all(impressions):
    scores, labels = np.float32([]), np.array([], bool)
    found = metrics.per_impression(scores, labels, np.zeros(impressions + 1, np.int64), [3])
    assert list(found) == ["group_auc", "mrr", "ndcg@5", "ndcg@10", "hr@3", "map@3"]
    assert all(values.shape == (impressions,) and np.isnan(values).all() for values in found.values())
    for metric in (metrics.auc, metrics.logloss, metrics.best_threshold):
        assert math.isnan(metric(scores, labels))


def test_undefined_pooled_metrics_are_nan():
    scores, none = np.float32([1, 2]), np.zeros(2, bool)
    assert math.isnan(metrics.auc(scores, none)) and math.isnan(metrics.auc(scores, ~none))
    assert math.isnan(metrics.best_threshold(scores, none))
    assert math.isnan(metrics.f1(scores, none, 3.0)) and math.isnan(metrics.f1(scores, ~none, math.nan))
    assert metrics.f1(scores, none, 0.0) == metrics.f1(scores, ~none, 3.0) == 0


def test_inputs_are_left_as_they_were():
    scores, labels = sample(0, 30, tied=True)
    scores.flags.writeable = labels.flags.writeable = False
    assert one(scores, labels)["group_auc"] == pytest.approx(metrics.auc(scores, labels))


def test_bad_input_is_refused():
    scores, labels = np.float32([1, 2]), np.array([True, False])
    for metric in (metrics.auc, metrics.logloss, metrics.best_threshold, one):
        with pytest.raises(ValueError, match="1 of 2 scores are NaN"):
            metric(np.float32([1, np.nan]), labels)
    with pytest.raises(ValueError, match="one length"):
        metrics.f1(scores, labels[:1], 0.0)
    with pytest.raises(ValueError, match="Offsets"):
        metrics.per_impression(scores, labels, np.array([0, 1]))
    with pytest.raises(ValueError, match="cut-off"):
        one(scores, labels, [0])
