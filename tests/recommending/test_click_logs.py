"""On a log of clicks alone: the defaults beat most-read, the figures are recommend's, and the reasons are true."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import newsjax
from newsjax.common.log.requests import from_nobody
from newsjax.common.log.splits import TEST
from newsjax.common.recommending.candidates import Candidates
from tests import planted, tiny

NOW = planted.START + 115 * planted.HOUR
LEARNING = {"train__steps": 300, "train__eval_every": 150, "train__batch_size": 256, "train__learning_rate": 0.01}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return planted.clicks(tmp_path_factory.mktemp("clicks"))


@pytest.fixture(scope="module", params=["dan", "dfm_retrieval", "fusion"])
def results(request, log, tmp_path_factory):
    config = tiny.config(request.param, log, **LEARNING, data__shortlist=30, eval__pool_clicks=300)
    return newsjax.train(config, tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def run(results):
    return newsjax.open_run(results["workdir"])


def score(run, user, articles):
    asked = pl.DataFrame({"impression_id": 1, "user_id": user, "timestamp": NOW, "article_id": articles})
    return run.score(asked)["score"].to_numpy()


def test_it_beats_freshness_alone_and_most_read_and_says_so(results):
    test, trending, alone = (results[name]["pool_ndcg@10"] for name in ("test", "trending", "freshness_alone"))
    assert test > alone + 0.05 and alone > trending
    assert results["freshness"] == "on" and results["trending"].keys() == results["test"].keys()
    assert list(results)[-1] == "verdict" and results["verdict"].startswith("Better than most-read")
    assert results["against_trending"]["pool_ndcg@10"]["difference"] == pytest.approx(test - trending)
    assert results["protocol"]["scores"] == "for ranking only"


def test_the_checkpoint_is_chosen_on_the_pool(results):
    lines = map(json.loads, Path(results["workdir"], "metrics.jsonl").read_text().splitlines())
    best = max((line for line in lines if line["split"] == "valid"), key=lambda line: line["pool_ndcg@10"])
    assert results["step"] == best["step"]
    assert results["valid"]["pool_ndcg@10"] == pytest.approx(best["pool_ndcg@10"], abs=1e-4)


def test_the_pool_figures_are_those_of_recommend(run):
    start = NOW + 4 * planted.HOUR
    rows, log = run.targets.pool_rows(None, 1000 * start), run.features.log
    asked, gains = run.targets.asking(rows), []
    assert 10 < len(rows) < 60 and set(run.targets._read_parts[rows]) == {TEST}
    for user, time, item in zip(asked.user.tolist(), asked.time, log.clicks.item[rows].tolist(), strict=True):
        picks = run.recommend(log.users["user_id"][user], at=str(time // 1000)).filter(
            article_id=log.items["article_id"][item]
        )
        gains.append((1 / np.log2(1 + picks["rank"].to_numpy())).sum())
    tested = run.evaluate(since=str(start))["test"]
    assert tested["pool_ndcg@10"] == pytest.approx(np.mean(gains), abs=1e-6)
    assert tested["pool_hr@10"] == pytest.approx(np.mean(np.array(gains) > 0), abs=1e-6)


def test_an_article_has_one_score_in_recommend_among_others_and_alone(run):
    picks = run.recommend("u5", at=str(NOW))
    np.testing.assert_allclose(score(run, "u5", picks["article_id"]), picks["score"], rtol=1e-4)
    np.testing.assert_allclose(score(run, "u5", picks["article_id"][-1:]), picks["score"][-1:], rtol=1e-4)


def test_a_shortlist_is_the_readers_freshest_unread_articles(run):
    requests = run.targets.asking(run.targets.pool_rows(TEST)[:20])
    (whole,), (short,) = (
        list(one.offered(requests)) for one in (Candidates(run.features), Candidates.of_model(run.features))
    )
    for row in np.arange(20)[:, None]:
        pool, kept = whole.take(row), short.take(row).item
        freshness, inside = run.features.freshness(pool), np.isin(pool.item, kept)
        assert 30 <= len(kept) == inside.sum() < len(pool.item) / 2
        assert freshness[inside].min() >= freshness[~inside].max() - 1e-5


@pytest.fixture(scope="module")
def with_finalists(log, tmp_path_factory):
    config = tiny.config("fusion", log, data__shortlist=60, data__finalists=12, eval__pool_clicks=300)
    return newsjax.open_run(newsjax.train(config, tmp_path_factory.mktemp("run"))["workdir"])


def test_finalists_are_the_shortlists_best_by_freshness_and_by_what_followed_the_readers_reads(with_finalists):
    features, targets = with_finalists.features, with_finalists.targets
    requests = targets.asking(targets.pool_rows(TEST)[:40])
    (whole,), (final,) = (list(one.offered(requests)) for one in (Candidates(features), Candidates.of_model(features)))
    follow = features.named_signals([f"follow.count(news,{read},7d)" for read in ("latest", "second")])
    lifted = 0
    for row in np.arange(40)[:, None]:
        pool, kept = whole.take(row), final.take(row).item
        live = from_nobody(pool.time, [features.pools.live_articles(int(pool.time[0]))])
        freshness, inside = features.freshness(pool), np.isin(pool.item, kept)
        shortlisted = freshness >= np.sort(features.freshness(live))[-60]
        merit = freshness + shortlisted * (follow.of(pool) @ [4, 2])
        assert len(kept) == inside.sum() == 12 and merit[inside].min() >= merit[~inside].max() - 1e-4
        assert next(Candidates.of_model(features).offered(requests.take(row))).item.tolist() == kept.tolist()
        lifted += freshness[inside].min() < freshness[~inside].max()
    assert lifted > 20


def test_finalists_give_way_to_a_longer_list_and_are_what_the_pool_test_ranks(with_finalists):
    assert [len(with_finalists.recommend("u5", at=str(NOW), k=k)) for k in (12, 40, 70)] == [12, 40, 70]
    test_the_pool_figures_are_those_of_recommend(with_finalists)


def test_without_the_cited_cause_a_pick_scores_lower(results, run, log, tmp_path):
    events, articles = pl.read_csv(log / "events.csv"), pl.read_csv(log / "articles.csv")
    picks = pl.concat(run.recommend(f"u{number}", at=str(NOW), k=5) for number in range(8))
    assert picks.group_by("user_id").agg(pl.n_unique("reason"))["reason"].min() >= 3
    shutil.copytree(log, tmp_path, dirs_exist_ok=True)

    def without(gone, user, article):
        events.filter(~gone).write_csv(tmp_path / "events.csv")
        return score(newsjax.open_run(results["workdir"], data=tmp_path), user, [article])[0]

    counted = picks.filter(pl.col("reason").str.contains(r"^read \d+ times")).unique("article_id", maintain_order=True)
    for user, _, article, _, before, reason in counted.head(3).iter_rows():
        times, window = re.match(r"read (\d+) times in the last ([\w ]+)", reason).groups()
        since = NOW - {"10 minutes": 600, "hour": 3600, "day": 86_400}[window]
        cited = (pl.col("article_id") == article) & pl.col("timestamp").is_between(since, NOW, "left")
        assert len(events.filter(cited)) == int(times) and without(cited, user, article) < before

    personal = picks.filter(pl.col("reason").str.contains('"')).unique("user_id", maintain_order=True)
    for user, _, article, _, before, reason in personal.head(3).iter_rows():
        read = articles.filter(title=reason.split('"')[1])["article_id"].item()
        assert without((pl.col("user_id") == user) & (pl.col("article_id") == read), user, article) < before
    for title, reason in picks.filter(pl.col("reason").str.contains('like "')).select("title", "reason").rows():
        assert set(title.split()) & set(reason.split('"')[1].split())
    assert len(counted) >= 3 and len(personal) >= 3


def test_the_report_ends_with_the_verdict(results):
    assert results["verdict"] in newsjax.report(results["workdir"]).read_text().rpartition("<section")[2]


def test_trending_chooses_its_half_life_and_is_its_own_rival(log, tmp_path):
    results = newsjax.train(tiny.config("baselines/trending", log), tmp_path / "chosen")
    week = newsjax.train(tiny.config("baselines/trending", log, model__half_life_hours=168.0), tmp_path / "week")
    assert results["freshness"] == "off" and 0.1 < results["protocol"]["trending_half_life_hours"] <= 3
    assert results["test"]["pool_ndcg@10"] == results["trending"]["pool_ndcg@10"] == week["trending"]["pool_ndcg@10"]
    assert week["verdict"].startswith("Worse than most-read")


@pytest.mark.parametrize("negatives", ["recent", "uniform"])
def test_the_freshness_term_is_the_same_whatever_the_models_negatives(log, tmp_path, negatives):
    found = []
    for source in ("auto", negatives):
        config = tiny.config("baselines/trending", log, freshness="on", data__negatives=source)
        found.append(newsjax.train(config, tmp_path / source)["freshness_alone"])
    assert found[0] == found[1]


def test_without_validation_the_latest_training_clicks_choose_and_calibrate(log, tmp_path):
    results = newsjax.train(tiny.config("baselines/trending", log, data__valid_start="none"), tmp_path)
    assert results["protocol"]["trending_half_life_hours"] <= 3
    assert results["test"]["mean_score"] == pytest.approx(results["trending"]["mean_score"], rel=1e-4)
    assert results["test"]["mean_score"] == pytest.approx(results["test"]["click_rate"], rel=0.25)
