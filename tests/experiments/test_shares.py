import numpy as np
import pytest

from newsjax.common.evaluation.evaluate import Scored, summarise
from newsjax.common.experiments.shares import GROUPS, per_impression, reader_groups, totals
from newsjax.common.log.ragged import offsets_of, spans


def scored(seed, count=400):
    rng = np.random.default_rng(seed)
    offsets = offsets_of(rng.integers(1, 9, count))
    labels = rng.random(offsets[-1]) < 0.3
    return Scored((labels + rng.normal(size=len(labels))).round(1).astype(np.float32), labels, offsets, np.zeros(0))


def taken(whole, rows):
    index, offsets = spans(whole.offsets[rows], whole.offsets[rows + 1])
    return whole._replace(logits=whole.logits[index], labels=whole.labels[index], offsets=offsets)


@pytest.mark.parametrize("seed", range(3))
def test_totals_give_the_evaluators_figures_on_each_slice(seed):
    whole, rng = scored(seed), np.random.default_rng(seed)
    slices = {"some": rng.random(400) < 0.5, "none": np.zeros(400, bool)}
    found = totals(whole, reader_groups(rng.integers(50, size=400)), slices, 0.6, (2,))
    expected = summarise(taken(whole, np.flatnonzero(slices["some"])), 0.6, (2,))
    means = {key: sums.sum() / counts.sum() for key, (sums, counts) in found.items()}
    assert means == pytest.approx({f"some/{metric}": value for metric, value in expected.items()})


def test_pooled_metrics_are_followed_under_resampling():
    whole, rng = scored(0), np.random.default_rng(1)
    values, draws = per_impression(whole, 0.6, ()), rng.integers(400, size=(60, 400))
    exact = [summarise(taken(whole, rows), 0.6, ()) for rows in draws]
    for metric in ("auc", "f1", "logloss"):
        wanted = np.array([one[metric] for one in exact])
        assert (values[metric][draws].mean(1) - wanted).std() < 0.1 * wanted.std()


def test_a_reader_stays_in_one_group():
    readers = np.random.default_rng(0).integers(2000, size=9000)
    groups = reader_groups(readers)
    assert len(set(zip(readers, groups, strict=True))) == len(set(readers))
    assert set(groups) == set(range(GROUPS))
