from dataclasses import replace

import numpy as np
import pytest

from newsjax.common.errors import UserError
from newsjax.common.features.schema import Field, Schema
from tests.dfm.reference import REQUESTS, SCHEMA, Problem, build, dense, mlp, plain_network, relu, softmax

DIM = 3


def inception(p, fields, depths, activation):
    """Eq. 3 and 4."""
    networks = (p[f"MLP_{index}"] for index in range(len(depths)))
    branches = []
    for depth in depths:
        network = next(networks) if depth else {}
        assert len(network) == depth
        branches.append(mlp(network, fields.ravel(), activation) if depth else fields.sum(0))
    return np.concatenate(branches) @ p["projection"]["kernel"]


def fusion(problem, b, c, depths=(3, 1, 0), activation=np.tanh, merged=True, tau=2.0):
    """Eq. 5 to 7: the dot product and the channels' weights."""
    p = problem.p
    inputs = [problem.channel(b, "news"), problem.channel(b, "search"), problem.profile(b), problem.user(b)][
        : 3 + merged
    ]
    vectors = np.array([inception(p[f"towers_{t}"], x[:, :DIM], depths, activation) for t, x in enumerate(inputs)])
    present = np.array([bool(problem.history(b)), bool(problem.history(b, "search")), True, True][: 3 + merged])
    first = p["fusion"]["MLP_0"]["Dense_0"]
    *w_channels, w_aux = np.split(first["kernel"], DIM * np.arange(1, len(inputs) + 1))
    summed = sum(vectors[t] @ w_channels[t] for t in np.flatnonzero(present))
    a = dense(p["fusion"]["Dense_0"], activation(summed + problem.context(b)[:, :DIM].ravel() @ w_aux + first["bias"]))
    alpha = np.zeros(len(inputs))
    alpha[present] = softmax(tau * a[present])
    article = inception(
        p["article_tower"], problem.article(problem.batch.candidates[b, c])[:, :DIM], depths, activation
    )
    return alpha @ vectors @ article, alpha


@pytest.fixture(scope="module")
def retriever():
    return Problem("dfm_retrieval", dim=DIM)


def test_retrieval_is_equation_7(retriever):
    retriever.assert_logits(lambda b, c: fusion(retriever, b, c)[0] + retriever.p["bias"])


def test_channel_weights_are_equation_6(retriever):
    weights = retriever.scores().channel_weights
    ours = np.hstack([weights[name] for name in ("news", "search", "profile", "merged")])
    np.testing.assert_allclose(ours, [fusion(retriever, b, 0)[1] for b in range(REQUESTS)], atol=1e-5)


def test_an_absent_channel_has_weight_zero(retriever):
    weights = retriever.scores().channel_weights
    for name, history in retriever.batch.history.items():
        assert 0 < history.any(1).sum() < REQUESTS
        np.testing.assert_array_equal(weights[name][:, 0] != 0, history.any(1))


def test_the_user_vector_does_not_see_the_candidate(retriever):
    np.testing.assert_allclose(retriever.index_products() + retriever.p["bias"], retriever.scores().logits, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "paper", "train"),
    [
        ({}, {}, False),
        ({}, {}, True),
        ({"inception": False, "hidden": ()}, {"depths": (3,)}, False),
        (
            {"depths": (0, 2), "activation": "relu", "merged": False, "tau": 0.5},
            {"depths": (0, 2), "activation": relu, "merged": False, "tau": 0.5},
            False,
        ),
    ],
)
def test_ranking_is_equation_8(settings, paper, train):
    problem = Problem("dfm", dim=DIM, **settings)

    def logit(b, c):
        fields, p = problem.all_fields(b, c), problem.p
        deep = plain_network(p["deep"], fields[:, DIM:-1], paper.get("activation", np.tanh))
        return fields[:, -1].sum() + deep + p["w0"] * fusion(problem, b, c, **paper)[0] + p["bias"]

    problem.assert_logits(logit, train=train)


def test_one_channel_of_titles_is_enough():
    schema = Schema((Field("article.title", "multivalent", 4, "word"),), ("news",), 4)
    problem = Problem("dfm", schema, dim=DIM, merged=False)
    scores = problem.scores()
    assert np.isfinite(scores.logits).all()
    assert list(scores.channel_weights) == ["news"]
    np.testing.assert_array_equal(scores.channel_weights["news"][:, 0], problem.batch.history["news"].any(1))


def test_it_reads_the_papers_features_and_declared_ones_less_those_left_out():
    needs = build("dfm", without=("user.user_id", "article.category")).needs()
    assert needs.fields == (
        *("article.article_id", "article.title", "article.title_length"),
        *("user.likes", "context.hour", "context.activity", "candidate.position"),
    )
    assert set(needs.tables) == {"article", "word", "user.likes", "hour", "position"}
    assert needs.tables["article"].unknown_rate > needs.tables["word"].unknown_rate > 0
    assert "candidate.position" not in build("dfm_retrieval").needs().fields


@pytest.mark.parametrize(
    "setting",
    [
        {"depths": ()},
        {"depths": (1, -1)},
        {"depths": 3},
        {"hidden": (0,)},
        {"dim": 0},
        {"tau": float("nan")},
        {"l2": -1.0},
        {"activation": "tahn"},
        {"features": "all"},
        {"id_unknown_rate": 1.0},
        {"without": ("user_id",)},
        {"without": "user.user_id"},
        {"without": tuple(field.name for field in SCHEMA.fields)},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(UserError, match=f"model.{next(iter(setting))} "):
        build("dfm", **setting).needs()


def test_a_channel_cannot_take_the_name_of_a_tower():
    with pytest.raises(UserError, match="'profile'"):
        build("dfm", replace(SCHEMA, channels=("news", "profile"))).needs()
