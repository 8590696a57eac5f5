import numpy as np
import pytest

import newsjax
from newsjax.common.experiments.variety import miscalibration, variety
from tests import jobs


def test_miscalibration_by_hand():
    assert miscalibration(np.array([1, 1, 2, 2]), np.array([2, 1])) == pytest.approx(0)
    assert miscalibration(np.array([1, 2]), np.array([1, 1])) == pytest.approx(
        (np.log2(0.5 / 0.995) + np.log2(100)) / 2
    )


def test_without_diversity_it_is_the_pool_test_and_with_it_lists_spread(site, tmp_path):
    results = jobs.train(site, tmp_path, "dfm", eval__pool_clicks=80)
    run = newsjax.open_run(tmp_path)
    found = variety(run.scorer, run.targets)
    assert found["0"]["ndcg"] == pytest.approx(results["test"]["pool_ndcg@10"]) and found["0"]["ndcg"] > 0
    spreads = [one["diversity"] for one in found.values()]
    assert spreads == sorted(spreads) and spreads[0] < spreads[-1] < 1
    assert "What diversity costs" in newsjax.report(tmp_path).read_text()
