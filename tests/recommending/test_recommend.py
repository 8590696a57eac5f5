import shutil

import numpy as np
import polars as pl
import pytest
from etils import epath

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.recommending import index, recommend
from newsjax.common.recommending.audience import Audience
from tests import tiny

NOW = "2025-03-16T12:00:00Z"


@pytest.fixture(scope="module")
def workdirs(site, tmp_path_factory):
    configs = {name: tiny.config(name, site, data__univalent=("device",)) for name in ("dan", "dfm", "dfm_retrieval")}
    return {name: newsjax.train(config, tmp_path_factory.mktemp(name))["workdir"] for name, config in configs.items()}


@pytest.fixture(scope="module")
def runs(workdirs):
    return {name: newsjax.open_run(workdir) for name, workdir in workdirs.items()}


@pytest.fixture(scope="module")
def clicks(site):
    """The busiest reader's, oldest first."""
    events = pl.read_csv(site / "events.csv", infer_schema=False).filter(pl.col("timestamp") < NOW, clicked="1")
    return events.filter(user_id=events["user_id"].mode().min()).sort("timestamp", "article_id")


@pytest.mark.parametrize("name", ["dan", "dfm", "dfm_retrieval"])
def test_the_top_is_the_best_of_the_whole_live_pool_as_predict_scores_it(runs, clicks, name):
    run, user, context = runs[name], clicks["user_id"][0], {} if name == "dan" else {"device": "phone"}
    everything = run.recommend(user, at=NOW, k=10_000, context=context)
    asked = everything.select("user_id", "article_id", impression_id=1, timestamp=pl.lit(NOW), device=pl.lit("phone"))
    np.testing.assert_allclose(run.score(asked)["score"], everything["score"], rtol=1e-4)
    top = run.recommend(user, at=NOW, k=5, context=context)
    assert top["article_id"].to_list() == everything["article_id"][:5].to_list() and len(everything) > 300


def test_nothing_is_recommended_before_it_is_published(runs, site):
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    offered = runs["dan"].recommend("a stranger", at=NOW, k=10_000).join(articles, on="article_id")
    assert "2025-03-16" < offered["published_at"].max() < NOW


def test_a_bare_history_stands_for_the_reader_and_dan_cites_it(runs, clicks, site, tmp_path):
    known = runs["dan"].recommend(clicks["user_id"][0], at=NOW)
    bare = runs["dan"].recommend(history=clicks["article_id"].to_list(), at=NOW)
    assert bare.drop("user_id").equals(known.drop("user_id"))
    title = pl.read_csv(site / "articles.csv", infer_schema=False).filter(article_id=clicks["article_id"][0])["title"]
    alone = newsjax.open_run(newsjax.train(tiny.config("dan", site, freshness="off"), tmp_path)["workdir"])
    reasons = alone.recommend(history=[clicks["article_id"][0]], k=100)["reason"]
    assert reasons.str.extract('"(.*)"').drop_nulls().unique().to_list() == title.to_list()


def test_dfm_gives_weights_only_to_channels_that_the_reader_has(runs, clicks):
    run, keys = runs["dfm"], pl.Series([clicks["user_id"][0], "a stranger"])
    requests = Audience(keys, run.features.clock.span[1]).requests(run.features)
    weights = run.scorer.channel_weights(requests.offering(np.arange(3), np.array([5, 5])))
    assert (weights["news"] > 0).tolist() == [True, False] and weights["profile"].all()


def test_under_frozen_feedback_it_still_knows_what_the_reader_has_just_read(site, clicks, tmp_path):
    config = tiny.config("dan", site, data__feedback="frozen")
    run, latest = newsjax.open_run(newsjax.train(config, tmp_path)["workdir"]), clicks["timestamp"][-1]
    at = latest.replace("Z", ".001Z")
    known, bare = run.recommend(clicks["user_id"][0], at=at), run.recommend(history=clicks["article_id"], at=at)
    assert known.select("article_id", "score").equals(bare.select("article_id", "score"))


def test_two_stages_order_the_retrievers_shortlist(runs, clicks, monkeypatch):
    monkeypatch.setattr(recommend, "_RETRIEVED", 20)
    user = clicks["user_id"][0]
    shortlist = runs["dfm_retrieval"].recommend(user, k=20)["article_id"]
    ranked = runs["dfm"].recommend(user, k=10_000).filter(pl.col("article_id").is_in(shortlist.to_list()))
    found = runs["dfm"].recommend(user, k=5, retriever=runs["dfm_retrieval"])
    assert found["article_id"].to_list() == ranked["article_id"][:5].to_list()


def test_all_users_get_what_each_would_get_alone(runs, clicks, tmp_path):
    run, user = runs["dfm"], clicks["user_id"][0]
    assert run.recommend_all(tmp_path / "all.parquet", k=3) == 3 * tiny.USERS
    own = pl.read_parquet(tmp_path / "all.parquet").filter(user_id=user)
    assert own["article_id"].to_list() == run.recommend(user, k=3)["article_id"].to_list()


def test_an_article_added_after_training_is_found_and_no_stale_index_is_used(workdirs, runs, site, tmp_path):
    before = runs["dfm_retrieval"].recommend("a stranger", at=NOW, k=10_000)
    shutil.copytree(site, tmp_path, dirs_exist_ok=True)
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    added = pl.DataFrame({"article_id": ["0 new"], "title": [None], "published_at": ["2025-03-16T11:00:00Z"]})
    pl.concat([articles, added], how="diagonal_relaxed").write_csv(tmp_path / "articles.csv")
    after = newsjax.open_run(workdirs["dfm_retrieval"], data=tmp_path).recommend("a stranger", at=NOW, k=10_000)
    assert set(after["article_id"]) == {*before["article_id"], "0 new"}
    assert after.filter(pl.col("article_id") != "0 new")["article_id"][:20].equals(before["article_id"][:20])


def test_a_saved_index_is_reused_unless_damaged(tmp_path):
    vectors, built = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32), []

    def build():
        built.append(1)
        return index.build_index(vectors, lambda: vectors)

    folder = epath.Path(tmp_path)
    for _ in range(2):
        assert index.saved_index(folder, "key", build).ntotal == 50
    assert len(built) == 1
    (file,) = tmp_path.glob("*.faiss")
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    np.testing.assert_array_equal(index.saved_index(folder, "key", build).reconstruct(49), vectors[49])


def test_the_approximate_index_keeps_its_recall(monkeypatch):
    monkeypatch.setattr(index, "MOST_EXACT", 1000)
    vectors, queries = np.split(np.random.default_rng(0).normal(size=(20_200, 8)).astype(np.float32), [20_000])
    found = index.build_index(vectors, lambda: queries[:100]).search(queries[100:], 100)[1]
    exact = np.argsort(-queries[100:] @ vectors.T)[:, :100]
    assert np.mean([np.isin(one, other).mean() for one, other in zip(found, exact, strict=True)]) >= 0.95


def test_vectors_rank_as_the_retrieval_model_does(runs, clicks):
    run, user = runs["dfm_retrieval"], clicks["user_id"][0]
    top = run.recommend(user, k=20).join(run.article_vectors(), on="article_id", maintain_order="left")
    products = top["vector"].to_numpy() @ run.user_vectors([user])["vector"].to_numpy()[0]
    assert np.ptp(np.log(top["score"] / (1 - top["score"])).to_numpy() - products) < 1e-4


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"history": ["no such id"]}, "`no such id`, which is no article"),
        ({"user": "u", "context": {"devise": "phone"}}, "`devise`.*device"),
        ({"user": "u", "at": "2030-01-01"}, "No article was published, shown or read"),
        ({"user": "u", "k": 0}, "at least 1"),
        ({"user": "U0001", "history": []}, "takes one of"),
    ],
)
def test_mistakes_are_named(runs, asked, message):
    with pytest.raises(UserError, match=message):
        runs["dfm"].recommend(**asked)


def test_a_ranker_cannot_retrieve(runs):
    with pytest.raises(UserError, match="no dot product"):
        runs["dfm"].recommend("u", retriever=runs["dan"])
