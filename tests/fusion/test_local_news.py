"""A request's context reaches the signals alike in training, recommending and predicting."""

import numpy as np
import polars as pl
import pytest

import newsjax
from tests import planted, tiny

NOW = planted.START + 115 * planted.HOUR


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    log, regions = planted.local_news(tmp_path_factory.mktemp("log"))
    learning = {"train__steps": 300, "train__eval_every": 150, "train__batch_size": 256, "train__learning_rate": 0.01}
    config = tiny.config("fusion", log, data__univalent=("region",), **learning)
    return newsjax.open_run(newsjax.train(config, tmp_path_factory.mktemp("run"))["workdir"]), regions


@pytest.mark.parametrize("region", planted.REGIONS)
def test_a_newcomer_gets_their_own_regions_news(trained, region):
    run, regions = trained
    picks = run.recommend("newcomer", at=str(NOW), k=4, context={"region": region})
    assert {regions[article] for article in picks["article_id"]} == {region}
    asked = picks.select(
        "article_id", impression_id=1, user_id=pl.lit("newcomer"), timestamp=NOW, region=pl.lit(region)
    )
    np.testing.assert_allclose(run.score(asked)["score"], picks["score"], rtol=1e-4)


def test_the_scaling_is_saved_and_comes_from_the_training_part_alone(trained, tmp_path):
    run, _ = trained
    log, _ = planted.local_news(tmp_path / "log")
    events, split = pl.read_csv(log / "events.csv"), run.record.split
    later = pl.col("timestamp") >= split.valid_start // 1000
    events.with_columns(region=pl.when(later).then(pl.lit("north")).otherwise("region")).write_csv(log / "events.csv")
    other = newsjax.train(tiny.config("fusion", log, data__univalent=("region",)), tmp_path / "run")["workdir"]
    assert run.record.encoding.scaling.shape[-1] == len(run.record.schema.signals)
    np.testing.assert_array_equal(newsjax.open_run(other).record.encoding.scaling, run.record.encoding.scaling)
