"""Figures and scores that a user can trust, on whole runs."""

import shutil

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.log.log import RESERVED
from newsjax.common.recommending.half_life import best_half_life
from newsjax.common.simulator import demo
from newsjax.common.training import checkpoints
from tests import tiny

LEARNING = {"train__steps": 300, "train__eval_every": 300, "train__batch_size": 256, "train__learning_rate": 0.003}
LEARNING |= {"model__dim": 32, "model__news_dim": 64, "model__filters": 8}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    demo.write(folder, 1200, seed=1)
    return folder


@pytest.fixture(scope="module")
def results(town, tmp_path_factory):
    return newsjax.train(tiny.config("dan", town, **LEARNING), tmp_path_factory.mktemp("run"))


def test_dan_learns_and_on_shuffled_labels_tests_at_chance(results, town, tmp_path):
    assert results["test"]["group_auc"] > 0.6
    shutil.copytree(town, tmp_path / "log")
    events = pl.read_csv(town / "events.csv", infer_schema=False).filter(channel="news").drop("read_seconds")
    order = pl.Series(np.random.default_rng(0).random(len(events)))
    events.with_columns(order=order).with_columns(pl.col("clicked").sort_by("order").over("impression_id")).write_csv(
        tmp_path / "log/events.csv"
    )
    shuffled = newsjax.train(tiny.config("dan", tmp_path / "log", **LEARNING), tmp_path / "run")
    assert shuffled["test"]["group_auc"] == pytest.approx(0.5, abs=0.03)


def test_the_results_are_those_of_the_predictions(results, town):
    events = pl.read_csv(town / "events.csv", infer_schema=False)
    tested = events.filter(pl.col("timestamp") >= results["protocol"]["test_start"], channel="news")
    run, labels = newsjax.open_run(results["workdir"]), (tested["clicked"] == "1").to_numpy()
    scored = run.score(tested)
    assert scored.drop("score").equals(tested.select("impression_id", "article_id"))
    scores, test = scored["score"].to_numpy(), results["test"]
    assert test["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-4)
    assert test["logloss"] == pytest.approx(metrics.log_loss(labels, scores), abs=1e-4)
    assert test["f1"] == pytest.approx(metrics.f1_score(labels, scores >= results["f1_threshold"]), abs=1e-3)
    assert scores.mean() == pytest.approx(labels.mean(), rel=0.1)
    assert run.score(tested.with_columns(clicked=pl.lit("nonsense"))).equals(scored)


def test_a_moved_workdir_keeps_its_vocabulary_on_another_log(results, town, site, tmp_path):
    shutil.copytree(results["workdir"], tmp_path / "moved")
    shutil.copytree(town, tmp_path / "log")
    articles = pl.read_csv(town / "articles.csv", infer_schema=False)
    extra = articles.head(50).with_columns(article_id="0" + pl.col("article_id"), title=pl.lit("aardvarks abound"))
    pl.concat([extra, articles]).write_csv(tmp_path / "log/articles.csv")
    same = newsjax.open_run(tmp_path / "moved", data=tmp_path / "log").evaluate()
    assert same["test"] == pytest.approx(results["test"], abs=1e-5)
    other = newsjax.open_run(tmp_path / "moved", data=site).evaluate()
    assert other["protocol"]["test_impressions"] < same["protocol"]["test_impressions"] / 3


def test_a_period_says_when_training_saw_it(results):
    run = newsjax.open_run(results["workdir"])
    tested = run.evaluate(since=results["protocol"]["test_start"])
    assert tested["test"] == pytest.approx(results["test"], abs=1e-5) and not tested["protocol"]["overlaps_training"]
    assert run.evaluate(since="2025-03-10", until="2025-03-11")["protocol"]["overlaps_training"]
    with pytest.raises(UserError, match="Widen the period"):
        run.evaluate(since="2031-01-01")


def test_pandas_goes_in_and_comes_out(results):
    pandas = pytest.importorskip("pandas")
    asked = {"impression_id": [1, 1], "user_id": ["u", "u"], "timestamp": ["2025-03-16"] * 2, "article_id": ["a", "b"]}
    run = newsjax.open_run(results["workdir"])
    assert run.score(pandas.DataFrame(asked)).equals(run.score(pl.DataFrame(asked)).to_pandas())


def write_mind(folder, flip=False, labelled=True):
    rng, news = (
        np.random.default_rng(0),
        "".join(f"N{i}\tc{i % 4}\t\tstory {i} on t{i % 4}\t\t\t[]\t[]\n" for i in range(60)),
    )
    for part, days in (("train", (9, 10, 11, 12)), ("dev", (13,))):
        lines = []
        for number in range(40 * len(days)):
            user, shown = number % 20, rng.choice(np.arange(30, 60), 5, replace=False)
            labels = [
                f"-{int((place == 0) != (flip and part == 'dev'))}" * (labelled or part == "train")
                for place in range(5)
            ]
            history = " ".join(f"N{(user + 4 * k) % 30}" for k in range(user % 5))
            time = f"11/{days[number // 40]}/2019 {1 + number % 11}:{number % 40:02}:00 PM"
            candidates = " ".join(f"N{article}{label}" for article, label in zip(shown, labels, strict=True))
            lines.append(f"{number + 1}\tU{user}\t{time}\t{history}\t{candidates}\n")
        (folder / part).mkdir(parents=True)
        (folder / part / "behaviors.tsv").write_text("".join(lines))
        (folder / part / "news.tsv").write_text(news)


@pytest.mark.parametrize("name", ["dan", "fusion"])
def test_a_frozen_logs_test_labels_reach_neither_training_nor_scores(name, tmp_path):
    predictions = []
    write_mind(tmp_path / "unlabelled", labelled=False)
    for flip in (False, True):
        log = tmp_path / f"log{flip}"
        write_mind(log, flip)
        run = newsjax.open_run(newsjax.train(tiny.config(name, log), tmp_path / f"run{flip}")["workdir"])
        for requests in (log, tmp_path / "unlabelled"):
            assert run.predict(requests / "dev/behaviors.tsv", tmp_path / "scores.parquet") == 200
            predictions.append(pl.read_parquet(tmp_path / "scores.parquet")["score"].to_numpy())
    assert np.ptp(predictions[0]) > 0
    np.testing.assert_allclose(predictions, [predictions[0]] * 4, rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data__test_start": "2031-01-01"}, "The test split has no click.*runs from 2025-03"),
        ({"data__valid_start": "2001-01-01"}, "The training split has no click"),
        ({"data__univalent": ("mood",)}, "mood"),
        ({"data__continuous": ("gender",)}, "gender"),
        ({"data__channels": ("serch",)}, "serch"),
        ({"data__negatives": "tough"}, "data.negatives is `tough`"),
        ({"train__batch_size": 1}, "train.batch_size"),
        ({"data__word_vectors": "nowhere.txt"}, "nowhere.txt"),
    ],
)
def test_a_refused_run_writes_nothing(site, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        newsjax.train(tiny.config("dan", site, **changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_pretrained_vectors_start_their_rows(site, tmp_path):
    word = pl.read_csv(site / "articles.csv")["title"].str.to_lowercase().str.extract(r"(\w+)").mode().min()
    (tmp_path / "vectors.txt").write_text(f"{word} {' '.join(['7.0'] * 8)}\nzzz {' '.join(['1.0'] * 8)}\n")
    trained = newsjax.train(
        tiny.config("dan", site, data__word_vectors=str(tmp_path / "vectors.txt")), tmp_path / "run"
    )
    run = newsjax.open_run(trained["workdir"])
    table = checkpoints.read_weights(run.workdir.checkpoints, run.step).tables["word"]
    assert np.flatnonzero(table.min(1) > 6.9).tolist() == [
        RESERVED + run.record.encoding.vocabularies["word"].index_of(word)
    ]


def test_most_read_gets_a_half_life_for_impressions_and_another_for_the_pool(results):
    run = newsjax.open_run(results["workdir"])
    chosen = [best_half_life(run.targets, "news", on_pool=on_pool) for on_pool in (False, True)]
    assert [results["protocol"][f"trending_{kind}half_life_hours"] for kind in ("", "pool_")] == chosen
    assert chosen[0] != chosen[1]
