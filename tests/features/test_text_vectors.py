"""Pretrained text, with a toy encoder made here in place of a downloaded one."""

import shutil
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import polars as pl
import pytest
from onnx import TensorProto, helper, numpy_helper

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.features.hub import locate
from newsjax.common.features.text_model import TextModel
from newsjax.common.features.text_vectors import TextVectors, vector_width
from newsjax.common.log.ids import rows_of
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.observer import observe
from newsjax.common.runs.identity import TEXT_PIN
from newsjax.common.stages import FeatureSettings
from newsjax.common.tabular.tables import Tables
from tests import jobs, tiny
from tests.features.toy_text import WORDS, write_tokenizer
from tests.logs import START, log_of

TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)


@pytest.fixture
def encoder(tmp_path):
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])
    states = helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "tokens", 5])
    node, table = (
        helper.make_node("Gather", ["table", "input_ids"], ["states"]),
        numpy_helper.from_array(TABLE, "table"),
    )
    graph = helper.make_graph([node], "toy", [ids], [states], [table])
    (folder := tmp_path / "encoder").mkdir()
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "model.onnx"
    )
    write_tokenizer(folder)
    return str(folder)


def test_a_vector_is_the_unit_mean_of_the_tokens_and_is_kept_by_text(encoder, monkeypatch):
    texts = ["rain goal", "vote", "rain goal", "sleet vote vote"]
    means = np.array([TABLE[rows].mean(0) for rows in ([1, 2], [3], [1, 2], [0, 3, 3])])
    vectors = TextModel(encoder).vectors(texts)
    np.testing.assert_allclose(vectors, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-3)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    np.testing.assert_array_equal(TextModel(encoder).vectors(texts[::-1]), vectors[::-1])
    with pytest.raises(UserError, match=r"pip install '\.\[text\]'.*--config.data.text_model=$"):
        TextModel(encoder).vectors(["goal"])


def test_vectors_follow_observed_articles_and_new_titles(encoder):
    articles = pl.DataFrame({"article_id": ["b", "c"], "title": ["rain", "goal"]})
    events = pl.DataFrame({"user_id": "u", "article_id": ["b", "c"], "timestamp": START})
    ledger = Ledger(log_of(events, articles))
    vectors = TextVectors(ledger.log, FeatureSettings(text_model=encoder), 5)
    observe(
        ledger, Tables("tables", pl.DataFrame({"article_id": ["a", "c"], "title": ["goal", "vote"]}), events.clear())
    )
    vectors.follow(ledger.items)
    rows = rows_of(pl.Series(["a", "b", "c"]), ledger.items["article_id"], 0)
    np.testing.assert_allclose(vectors.take(rows), TextModel(encoder).vectors(["goal", "rain", "vote"]), atol=1e-3)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UserError, match=r"there is no tokenizer\.json"):
        TextModel(str(tmp_path))


def test_fusion_on_own_vectors_restores_whole_and_does_not_see_the_future(site, tmp_path):
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    vectors = articles["category"].to_dummies().to_numpy() + np.random.default_rng(0).normal(0, 0.1, (len(articles), 1))
    articles.select("article_id", vector=vectors).write_parquet(file := tmp_path / "vectors.parquet")
    every_part = {"model__without": (), "model__match": True}
    results = newsjax.train(tiny.config("fusion", site, data__text_vectors=str(file), **every_part), tmp_path / "run")
    run = newsjax.open_run(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert run.record.encoding.taste.shape[1] == 1 + vectors.shape[1]
    assert run.evaluate()["test"] == pytest.approx(results["test"], abs=1e-6)

    events = pl.read_csv(site / "events.csv", infer_schema=False)
    now, log = results["protocol"]["test_start"], shutil.copytree(site, tmp_path / "log")
    events.filter(pl.col("timestamp") < now).write_csv(log / "events.csv")
    asked = events.filter(timestamp=now, channel="news")
    assert newsjax.open_run(tmp_path / "moved", data=log).score(asked).equals(run.score(asked))


def rewrite(encoder, table, **options):
    model = onnx.load(file := f"{encoder}/model.onnx")
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(table, "table"))
    onnx.save(model, file, **options)


@pytest.fixture
def hub(encoder, tmp_path, monkeypatch):
    """Publishes the encoder as it is now. The cache is laid out as huggingface_hub's is, with links to blobs."""
    commits = {}

    def download(repository, name, revision, local_files_only):
        commit = list(commits)[-1] if revision == "main" else revision
        link, blob = tmp_path / "hub/snapshots" / commit / name, tmp_path / "hub/blobs" / f"{commit}-{Path(name).name}"
        if not link.exists():
            if local_files_only or name not in commits[commit]:
                raise FileNotFoundError(name)
            for folder in (link.parent, blob.parent):
                folder.mkdir(parents=True, exist_ok=True)
            blob.write_bytes(commits[commit][name])
            link.symlink_to(blob)
        return str(link)

    def publish(commit):
        files = {file.name: file.read_bytes() for file in Path(encoder).iterdir()}
        commits[commit] = {name if name.endswith("json") else f"onnx/{name}": one for name, one in files.items()}

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return publish


def test_weights_in_an_external_file_are_fetched_and_hashed(encoder, hub):
    whole = TextModel(encoder).vectors(["rain goal"])
    rewrite(encoder, TABLE, save_as_external_data=True, location="weights.bin", size_threshold=0)
    hub("first")
    np.testing.assert_array_equal(TextModel("lab/toy").vectors(["rain goal"]), whole)
    Path(encoder, "weights.bin").write_bytes((-TABLE).tobytes())
    hub("second")
    np.testing.assert_array_equal(TextModel("lab/toy").vectors(["rain goal"]), -whole)
    assert TextModel("lab/toy@first").digest() != TextModel("lab/toy").digest() == TextModel(encoder).digest()


def test_a_run_keeps_its_text_model_when_the_hub_moves_on(encoder, hub, site, tmp_path):
    hub("first")
    jobs.train(site, tmp_path / "run", "baselines/gbdt_signals", data__text_model="lab/toy")
    rewrite(encoder, -TABLE)
    hub("second")
    run = newsjax.open_run(tmp_path / "run")
    assert run.record.inputs[TEXT_PIN] == run.features.settings.text_model == "lab/toy@first"
    with pytest.raises(UserError, match="another run: the hash of the text model"):
        jobs.train(site, tmp_path / "run", "baselines/gbdt_signals", data__text_model="lab/toy")
    jobs.train(site, tmp_path / "run", "baselines/gbdt_signals", data__text_model="lab/toy@first")


def test_a_run_refuses_a_folder_whose_weights_have_changed(encoder, site, tmp_path):
    jobs.train(site, tmp_path / "run", "baselines/gbdt_signals", data__text_model=encoder)
    rewrite(encoder, -TABLE)
    with pytest.raises(UserError, match=r"The text model in .* has changed"):
        newsjax.open_run(tmp_path / "run").evaluate()


def test_a_file_must_have_every_listed_article_that_the_log_can_offer(tmp_path, caplog):
    published = {"read": None, "new": START + 1, "archived": START - 1}
    articles = pl.DataFrame({"article_id": list(published), "title": "t", "published_at": list(published.values())})
    log, file = log_of([("u", "read", START), ("u", "unlisted", START)], articles), tmp_path / "vectors.txt"
    data = FeatureSettings(text_vectors=str(file))
    for has, lacks in (("read", "new"), ("new", "read")):
        file.write_text(f"{has} 3 4\n")
        with pytest.raises(UserError, match=f"no vector for 1 of the log's articles, such as {lacks}[.]"):
            vector_width(log, data)
    TextVectors(log, data, 2)  # as a run of format 1 opens
    assert "such as read" in caplog.text
    file.write_text("read 3 4\nnew 0 0\n")
    assert vector_width(log, data) == 2


def test_a_newer_log_needs_vectors_for_its_new_articles(site, tmp_path):
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    articles.select("article_id", vector=[1.0, 2.0]).write_parquet(file := tmp_path / "vectors.parquet")
    jobs.train(site, tmp_path / "run", "baselines/gbdt_signals", data__text_vectors=str(file))
    newest = articles.sort("published_at").tail(1).with_columns(article_id=pl.lit("tonight"))
    pl.concat([articles, newest]).write_csv(shutil.copytree(site, tmp_path / "newer") / "articles.csv")
    with pytest.raises(UserError, match="such as tonight"):
        newsjax.open_run(tmp_path / "run", data=tmp_path / "newer").recommend(history=[])


def test_preparing_fetches_the_text_model(hub, site, tmp_path):
    hub("first")
    newsjax.prepare(tiny.config("fusion", site, data__text_model="lab/toy"))
    assert sorted(file.name for file in tmp_path.glob("hub/blobs/*")) == ["first-model.onnx", "first-tokenizer.json"]


def test_leaving_out_the_text_signals_refuses_only_a_text_model_that_the_user_named(site, encoder, tmp_path):
    config = tiny.config("fusion", site, data__text_model=encoder, data__signals=("trend",))
    with pytest.raises(UserError, match=r"data\.text_model is set, but"):
        newsjax.train(config, tmp_path / "run")
    config.given = tuple(key for key in config.given if key != "data.text_model")
    assert newsjax.train(config, tmp_path / "run")["steps_trained"]


def test_a_failed_download_of_the_recipe_is_not_taken_for_its_absence(hub, monkeypatch):
    hub("first")
    download = huggingface_hub.hf_hub_download

    def flaky(repository, name, revision, local_files_only):
        if name == "modules.json" and not local_files_only:
            raise TimeoutError
        return download(repository, name, revision, local_files_only)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", flaky)
    with pytest.raises(UserError, match=r"no modules\.json for it \(TimeoutError\)"):
        TextModel("lab/toy")


def test_what_happens_to_be_cached_does_not_choose_the_weights(encoder, hub):
    Path(encoder, "model.safetensors").write_bytes(b"others")
    hub("first")
    locate("lab/toy", "onnx/model.safetensors")
    assert locate("lab/toy", "onnx/model.onnx", "onnx/model.safetensors").name == "model.onnx"
