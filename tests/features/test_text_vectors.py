"""Pretrained text, with a toy encoder made here in place of a downloaded one."""

import json
import shutil
import sys

import numpy as np
import onnx
import polars as pl
import pytest
from onnx import TensorProto, helper, numpy_helper

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.features.text_model import TextModel
from tests import tiny

WORDS = ["[UNK]", "rain", "goal", "vote"]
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
    words = {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {word: row for row, word in enumerate(WORDS)}}
    parts = dict.fromkeys(("truncation", "padding", "normalizer", "post_processor", "decoder"))
    parts |= {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(parts))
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


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UserError, match=r"there is no .*tokenizer\.json"):
        TextModel(str(tmp_path))


def test_fusion_on_own_vectors_restores_whole_and_does_not_see_the_future(site, tmp_path):
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    vectors = articles["category"].to_dummies().to_numpy() + np.random.default_rng(0).normal(0, 0.1, (len(articles), 1))
    articles.select("article_id", vector=vectors).write_parquet(file := tmp_path / "vectors.parquet")
    results = newsjax.train(tiny.config("fusion", site, data__text_vectors=str(file)), tmp_path / "run")
    run = newsjax.open_run(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert run.record.encoding.taste.shape[0] == 1 + vectors.shape[1]
    assert run.evaluate()["test"] == pytest.approx(results["test"], abs=1e-6)

    events = pl.read_csv(site / "events.csv", infer_schema=False)
    now, log = results["protocol"]["test_start"], shutil.copytree(site, tmp_path / "log")
    events.filter(pl.col("timestamp") < now).write_csv(log / "events.csv")
    asked = events.filter(timestamp=now, channel="news")
    assert newsjax.open_run(tmp_path / "moved", data=log).score(asked).equals(run.score(asked))
