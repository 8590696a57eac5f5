"""MINER, CAUM, PP-Rec and SASRec against their papers' formulas, with every vector built as it is defined."""

import math
from dataclasses import replace

import jax
import numpy as np
import pytest

from newsjax.common.features.schema import Field
from tests.baselines.test_text_models import attend, stack, tokens
from tests.dfm.reference import CANDIDATES, REQUESTS, SCHEMA, Problem, cosine, dense, mlp, relu, sigmoid, softmax

SIZES = {"dim": 3, "query_dim": 4, "heads": 2, "head_dim": 3}


def self_attention(p, x):
    parts = (np.split(dense(p[name], x), 2, 1) for name in ("query", "key", "value"))
    return np.hstack([softmax(q @ k.T / np.sqrt(3)) @ v for q, k, v in zip(*parts, strict=True)])


def title(problem, a):
    if "article.vector" in problem.articles:
        return dense(problem.p["vector"]["Dense_0"], 4 * problem.articles["article.vector"][a])
    return attend(problem.p["word_pool"], self_attention(problem.p["words"], tokens(problem, "article.title", a)))


def category(problem, a):
    return tokens(problem, "article.category", a).sum(0)


@pytest.fixture(params=["words", "pretrained"])
def schema(request):
    vector = (Field("article.vector", "continuous", 5),) if request.param == "pretrained" else ()
    return replace(SCHEMA, fields=(*SCHEMA.fields, *vector), signals=("age.sighted", "trend.count(news,3h)"))


def test_miner_and_its_disagreement(schema):
    problem = Problem("baselines.miner", schema, **SIZES, interests=3, category_dim=2, dropout=0.0, disagreement=0.8)
    p, cosines = problem.p, []

    def logit(b, c):
        own, history = problem.batch.candidates[b, c], problem.history(b)
        clicked = stack([title(problem, a) for a in history], 6)
        alike = np.array([cosine(category(problem, a), category(problem, own)) for a in history])
        interests = softmax(dense(p["codes"], np.tanh(dense(p["key"], clicked))).T + 0.5 * alike) @ clicked
        cosines.append(np.mean([cosine(one, other) for one in interests for other in interests]))
        target = dense(p["target"], title(problem, own))
        target *= (1 + np.vectorize(math.erf)(target / math.sqrt(2))) / 2
        return softmax(interests @ target) @ interests @ title(problem, own)

    problem.assert_logits(logit)
    _, sown = problem.model.apply({"params": p}, *jax.device_put(problem.inputs), train=True, mutable="losses")
    assert sown["losses"]["disagreement"][0] == pytest.approx(0.8 * np.mean(cosines) / CANDIDATES, rel=1e-3)


def test_caum(schema):
    problem = Problem("baselines.caum", schema, **SIZES, hidden=4)
    p = problem.p

    def news(a):
        return title(problem, a) + category(problem, a)

    def logit(b, c):
        n, clicks = news(problem.batch.candidates[b, c]), stack([news(a) for a in problem.history(b)], 6)
        queries = dense(p["click_query"], clicks) + dense(p["candidate_query"], n)
        parts = (np.split(one, 2, 1) for one in (queries, dense(p["key"], clicks), dense(p["value"], clicks)))
        long = np.hstack([softmax(q @ k.T / np.sqrt(3)) @ v for q, k, v in zip(*parts, strict=True)])
        padded = np.pad(clicks, ((1, 1), (0, 0)))
        windows = stack([padded[i : i + 3].ravel() for i in range(len(clicks))], 18)
        local = dense(p["local_clicks"], windows) + dense(p["local_candidate"], n)
        m = dense(p["join_local"], local) + dense(p["join_long"], long)
        phi = dense(p["phi_output"], np.tanh(dense(p["phi_click"], m) + dense(p["phi_candidate"], n)))[:, 0]
        return softmax(phi) @ m @ n

    problem.assert_logits(logit)
    assert np.isfinite(problem.scores(train=True).logits).all()


def test_pp_rec(schema):
    problem = Problem("baselines.pp_rec", schema, **SIZES, level_dim=2, hidden=4)
    reads = np.tile([0, 1, 7, 1e9], (REQUESTS, 1))
    problem.batch, p = problem.batch._replace(events={"news": {"popularity": reads}}), problem.p

    def network(name, x):
        return dense(p[name]["Dense_0"], mlp(p[name]["MLP_0"], x, np.tanh)).item()

    def logit(b, c):
        n, (recency, rate) = (
            title(problem, problem.batch.candidates[b, c]),
            problem.batch.candidate["candidate.signals"][b, c],
        )
        m = self_attention(p["clicks"], stack([title(problem, a) for a in problem.history(b)], 6))
        joined = np.hstack([m, p["popularity"]["embedding"][[0, 2, 6, 31][: len(m)]]])
        u = softmax(np.tanh(dense(p["click_pool"]["key"], joined)) @ p["click_pool"]["query"]["kernel"][:, 0]) @ m
        r = p["recency"]["embedding"][np.clip(int(10 * recency), 0, 31)]
        theta = sigmoid(dense(p["gate_content"], n) + dense(p["gate_recency"], r)).item()
        predicted = theta * network("of_content", n) + (1 - theta) * network("of_recency", r)
        eta = sigmoid(0.02 * network("of_reader", u))
        return (1 - eta) * u @ n + eta * p["weights"] @ [rate, predicted]

    problem.assert_logits(logit)


def test_sasrec():
    problem = Problem("baselines.sasrec", dim=4)
    p = problem.p

    def norm(p, x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6) * p["scale"] + p["bias"]

    def item(a):
        return tokens(problem, "article.article_id", a).sum(0)

    def logit(b, c):
        if not problem.history(b):
            return 0
        x = stack([item(a) for a in problem.history(b)], 4)
        x = x + p["places"][: len(x)][::-1]
        for block in (p["stack_0"], p["stack_1"]):
            q, k, v = (dense(block[name], norm(block["attention_norm"], x)) for name in ("query", "key", "value"))
            x = x + [softmax(k[: i + 1] @ q[i] / 2) @ v[: i + 1] for i in range(len(x))]
            x = x + dense(block["outer"], relu(dense(block["inner"], norm(block["network_norm"], x))))
        return norm(p["norm"], x)[-1] @ item(problem.batch.candidates[b, c])

    problem.assert_logits(logit)
    np.testing.assert_allclose(problem.index_products(), problem.scores().logits, atol=1e-5)


@pytest.mark.parametrize(
    "config",
    ["dan", "dfm", *(f"baselines.{one}" for one in ["nrms", "naml", "lstur", "dkn", "fm", "dssm", "miner", "caum"])],
)
def test_every_model_of_titles_reads_a_pretrained_vector(config):
    schema = replace(SCHEMA, fields=(*SCHEMA.fields, Field("article.vector", "continuous", 5)))
    problem = Problem(config, schema)
    problem.p = jax.tree.map(lambda one: one / 8, problem.p)  # or wide layers saturate
    before = problem.scores().logits
    problem.articles["article.vector"] *= -1
    assert abs(problem.scores().logits - before).max() > 1e-4
