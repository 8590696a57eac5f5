"""The one behavioural suite. Every config in configs/ and configs/baselines/ must pass it."""

import shutil

import numpy as np
import polars as pl
import pytest

import newsjax
from tests import tiny

CONFIGS = sorted(
    file.relative_to(tiny.ROOT / "configs").with_suffix("").as_posix()
    for pattern in ("[!_]*.py", "baselines/[!_]*.py")
    for file in (tiny.ROOT / "configs").glob(pattern)
    if file.stem != "shared"
)
NOW = "2025-03-16T12:00:00Z"


@pytest.fixture(scope="module", params=CONFIGS)
def trained(request, site, tmp_path_factory):
    known = newsjax.load_config(request.param)
    changes = {"train__steps": 60, "train__eval_every": 60, "train__log_every": 20, "train__learning_rate": 0.01}
    changes |= {"data__min_history": min(known.data.min_history, 1), "train__refit": False}
    if request.param == "baselines/youtube_net":  # a reader's vector is its last ReLUs, and eight can all die
        changes["model__hidden"] = (64,)
    return newsjax.train(tiny.config(request.param, site, **changes), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def run(trained):
    return newsjax.open_run(trained["workdir"])


@pytest.fixture(scope="module")
def events(site):
    return pl.read_csv(site / "events.csv", infer_schema=False)


@pytest.fixture(scope="module")
def requests(events):
    """Six readers at one time, each with their own 3 to 80 candidates."""
    past = events.filter(pl.col("timestamp") < NOW, pl.col("clicked") == "1")
    users, articles = past["user_id"].mode().sort()[:1].to_list(), past["article_id"].unique().sort().shuffle(0)
    users += past["user_id"].unique(maintain_order=True)[-5:].to_list()
    rows = [(f"i{i}", user, NOW, one) for i, user in enumerate(users) for one in articles[-(80, 3, 9, 9, 20, 5)[i] :]]
    return pl.DataFrame(rows, ["impression_id", "user_id", "timestamp", "article_id"], orient="row")


def scores(run, requests):
    return run.score(requests)["score"].to_numpy()


def test_it_reports_every_metric(trained):
    for part in ("valid", "test"):
        assert {"auc", "group_auc", "f1", "logloss", "mrr", "ndcg@5", "ndcg@10"} <= trained[part].keys()
        assert np.isfinite(list(trained[part].values())).all()
    assert trained["trending"].keys() == trained["test"].keys() >= {"pool_hr@10", "pool_ndcg@10"}
    assert ("freshness_alone" in trained) == (trained["freshness"] == "on") and "most-read" in trained["verdict"]


def test_a_restored_checkpoint_gives_the_same_figures(trained, run):
    assert run.evaluate()["test"] == pytest.approx(trained["test"], abs=1e-6)


def test_other_requests_order_and_padding_change_no_score(run, requests):
    together = scores(run, requests)
    assert np.ptp(together) > 1e-5
    alone = requests["impression_id"] == "i2"
    np.testing.assert_allclose(scores(run, requests.filter(alone)), together[alone.to_numpy()], rtol=1e-4)
    np.testing.assert_allclose(scores(run, requests.reverse()), together[::-1], rtol=1e-4)
    crowd = pl.concat(requests.with_columns(pl.col("impression_id") + f"-{copy}") for copy in range(30))
    np.testing.assert_allclose(scores(run, crowd)[-len(requests) :], together, rtol=1e-4)


def test_events_at_or_after_a_request_change_no_score(trained, run, requests, events, site, tmp_path):
    shutil.copytree(site, tmp_path, dirs_exist_ok=True)
    clicks = requests.drop("impression_id").with_columns(channel=pl.lit("news"))
    pl.concat([events.filter(pl.col("timestamp") < NOW), clicks], how="diagonal").write_csv(tmp_path / "events.csv")
    changed = newsjax.open_run(trained["workdir"], data=tmp_path)
    np.testing.assert_allclose(scores(changed, requests), scores(run, requests), rtol=1e-4)


def test_new_readers_new_articles_and_empty_histories_get_finite_scores(run, requests):
    first = requests.head(3)
    cases = [
        first.with_columns(user_id=pl.lit("a stranger")),
        first.with_columns(article_id="unlisted " + pl.col("article_id")),
        first.with_columns(timestamp=pl.lit("2001-01-01T00:00:00Z")),
    ]
    found = scores(run, pl.concat(case.with_columns(impression_id=pl.lit(str(i))) for i, case in enumerate(cases)))
    assert ((found > 0) & (found < 1)).all()


def test_it_recommends_unread_articles_best_first(run, requests, events):
    user = requests["user_id"][0]
    top = run.recommend(user, at=NOW, k=7)
    read = events.filter(pl.col("timestamp") < NOW, user_id=user, clicked="1")["article_id"]
    assert top["rank"].to_list() == list(range(1, 8)) and top["score"].is_sorted(descending=True)
    assert top["article_id"].n_unique() == 7 and not set(top["article_id"]) & set(read)
