"""Each baseline over text against its defining formula, written on sequences that have no padding."""

import numpy as np
import pytest

from tests.dfm.reference import CANDIDATES, REQUESTS, Problem, dense, relu, sigmoid, softmax

CNN = {"dim": 3, "query_dim": 4, "filters": 5, "category_dim": 2}


def tokens(problem, name, a):
    return problem.rows(name, problem.articles[name][a])


def stack(vectors, size):
    return np.reshape(vectors, (-1, size))


def attend(p, x):
    return softmax(np.tanh(dense(p["key"], x)) @ p["query"]["kernel"][:, 0]) @ x


def convolve(p, x, window):
    def at(i):
        return x[i] if 0 <= i < len(x) else np.zeros(x.shape[1])

    windows = [np.concatenate([at(i + k - (window - 1) // 2) for k in range(window)]) for i in range(len(x))]
    return relu(dense(p["Dense_0"], stack(windows, window * x.shape[1])))


def text_cnn(p, x):
    return attend(p["attention"], convolve(p["convolution"], x, 3))


def assert_towers(problem, news, user, size):
    def logit(b, c):
        return user(b, stack([news(a) for a in problem.history(b)], size)) @ news(problem.batch.candidates[b, c])

    problem.assert_logits(logit)
    np.testing.assert_allclose(problem.index_products(), problem.scores().logits, atol=1e-5)


def test_nrms():
    problem = Problem("baselines.nrms", dim=3, query_dim=4, heads=2, head_dim=3)

    def encode(p, pool, x):
        parts = (np.split(dense(p[name], x), 2, 1) for name in ("query", "key", "value"))
        return attend(pool, np.hstack([softmax(q @ k.T / np.sqrt(3)) @ v for q, k, v in zip(*parts, strict=True)]))

    def news(a):
        return encode(problem.p["words"], problem.p["word_pool"], tokens(problem, "article.title", a))

    assert_towers(problem, news, lambda b, clicked: encode(problem.p["clicks"], problem.p["click_pool"], clicked), 6)


def test_naml():
    problem = Problem("baselines.naml", **CNN)
    p = problem.p

    def news(a):
        texts = {name: tokens(problem, name, a) for name in ("article.title", "article.abstract")}
        views = [text_cnn(p[f"texts_{name}"], x) for name, x in texts.items() if len(x)]
        views += list(relu(dense(p["categories_article.category"], tokens(problem, "article.category", a))))
        return attend(p["view_pool"], stack(views, 5))

    assert_towers(problem, news, lambda b, clicked: attend(p["click_pool"], clicked), 5)


@pytest.mark.parametrize("join", ["ini", "con"])
def test_lstur(join):
    problem = Problem("baselines.lstur", **CNN, join=join)
    p = problem.p["gru"]

    def news(a):
        title = text_cnn(problem.p["title"], tokens(problem, "article.title", a))
        return np.concatenate([title, tokens(problem, "article.category", a).sum(0)])

    def user(b, clicked):
        long = problem.request(b, "user.user_id")[0]
        h = long if join == "ini" else np.zeros(4)
        for x in clicked:
            (x_r, x_z, x_h), (h_r, h_z) = np.split(dense(p["input"], x), 3), np.split(h @ p["gates"], 2)
            r, z = sigmoid(x_r + h_r), sigmoid(x_z + h_z)
            h = z * h + (1 - z) * np.tanh(x_h + (r * h) @ p["proposal"])
        return h if join == "ini" else np.concatenate([h, long])

    assert_towers(problem, news, user, 7)


@pytest.mark.parametrize("match", ["network", "dot"])
def test_dkn(match):
    problem = Problem("baselines.dkn", dim=3, filters=2, windows=(1, 2), hidden=5, match=match)
    p = problem.p["kcnn"]

    def news(a):
        entities = np.tanh(dense(p["Dense_0"], tokens(problem, "article.profile", a)))
        types = np.tanh(dense(p["Dense_1"], tokens(problem, "article.profile_types", a)))
        channels = [tokens(problem, "article.title", a), entities, types]
        x = np.hstack([np.pad(x, ((0, max(map(len, channels)) - len(x)), (0, 0))) for x in channels])
        return np.concatenate([convolve(p[f"Convolution_{i}"], x, i + 1).max(0, initial=0) for i in range(2)])

    def compare(name, a, b):
        if match == "dot":
            return a @ b / 2
        p = problem.p[name]
        kernel = np.concatenate([p["reader"]["kernel"], p["candidate"]["kernel"]])
        return dense(p["output"], relu(np.concatenate([a, b]) @ kernel + p["candidate"]["bias"])).item()

    weights = np.zeros((REQUESTS, CANDIDATES, problem.schema.history))

    def logit(b, c):
        candidate, clicked = news(problem.batch.candidates[b, c]), stack([news(a) for a in problem.history(b)], 4)
        weights[b, c, : len(clicked)] = softmax(np.array([compare("attention", x, candidate) for x in clicked]))
        return compare("click", weights[b, c, : len(clicked)] @ clicked, candidate) + problem.p["bias"]

    problem.assert_logits(logit)
    np.testing.assert_allclose(problem.scores().history_weights, weights, atol=1e-5)
