import numpy as np
import pytest

from newsjax.common.evaluation.verdict import Difference, difference, verdict


def test_the_interval_covers_the_truth_though_a_readers_requests_agree():
    rng, readers = np.random.default_rng(0), np.repeat(np.arange(80), 10)
    found = [
        difference(0.1 + rng.normal(size=80)[readers] + rng.normal(size=800), np.zeros(800), readers)
        for _ in range(500)
    ]
    assert np.mean([one.low < 0.1 < one.high for one in found]) == pytest.approx(0.95, abs=0.03)


def test_undefined_requests_are_left_out_and_few_readers_give_no_interval():
    own, rival = np.array([1.0, np.nan, 0.5]), np.array([0.5, np.nan, 0.5])
    assert difference(own, rival, np.arange(3)) == (0.25, None, None)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ((0.04, 0.03, 0.05), "Better than most-read within lists: group AUC +0.040 (95% interval +0.030 to +0.050)."),
        ((-0.2, -0.3, -0.1), "Worse than most-read"),
        ((0.01, -0.01, 0.03), "Not shown to differ from most-read"),
        ((0.5, None, None), "Not shown to differ from most-read"),
    ],
)
def test_the_verdict_follows_the_interval(found, words):
    assert verdict({"group_auc": Difference(*found)}).startswith(words)
