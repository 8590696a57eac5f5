"""Each baseline over fields against its defining formula."""

from itertools import combinations

import numpy as np
import pytest

from newsjax.baselines.towers import FIRST_COSINE_SCALE
from tests.dfm.reference import Problem, build, cosine, dense, mlp, plain_network, relu

DEEP = {"dim": 3, "hidden": (5, 4)}
TITLE_PROFILE = ("article.title", "article.profile", "article.profile_types")


def pairs(vectors):
    return sum(a @ b for a, b in combinations(vectors, 2))


def test_lr_is_linear():
    problem = Problem("baselines.lr")
    problem.assert_logits(lambda b, c: problem.all_fields(b, c).sum() + problem.p["bias"])


def test_fm_sums_over_pairs_of_features():
    problem = Problem("baselines.fm", dim=3)

    def logit(b, c):
        fields = problem.all_fields(b, c)
        words = problem.rows("article.title", problem.articles["article.title"][problem.batch.candidates[b, c]])
        features = np.concatenate([np.delete(fields, -3, 0), words / max(len(words), 1)])  # -3 is the pooled title
        return problem.p["bias"] + features[:, -1].sum() + pairs(features[:, :-1])

    problem.assert_logits(logit)


def test_svdfeature_is_equation_2():
    problem = Problem("baselines.svdfeature", dim=3)

    def logit(b, c):
        user, article = problem.user(b).sum(0), problem.article(problem.batch.candidates[b, c]).sum(0)
        return problem.all_fields(b, c)[:, -1].sum() + user[:-1] @ article[:-1] + problem.p["bias"]

    problem.assert_logits(logit)


@pytest.mark.parametrize(
    ("name", "shallow"),
    [
        ("youtube_rank", lambda fields: 0),
        ("deep_wide", lambda fields: fields[:, 3].sum()),
        ("deepfm", lambda fields: fields[:, 3].sum() + pairs(fields[:, :3])),
    ],
)
def test_a_deep_ranker_is_a_network_plus_its_shallow_model(name, shallow):
    problem = Problem(f"baselines.{name}", **DEEP)

    def logit(b, c):
        fields = problem.all_fields(b, c)
        return plain_network(problem.p["deep"], fields[:, :3], relu) + shallow(fields)

    problem.assert_logits(logit)


def test_youtube_net_is_the_dot_product_of_two_networks():
    problem = Problem("baselines.youtube_net", **DEEP)

    def logit(b, c):
        p, article = problem.p, problem.article(problem.batch.candidates[b, c])
        user = mlp(p["user_tower"], np.concatenate([problem.user(b), problem.context(b)]).ravel(), relu)
        return user @ dense(p["article_output"], mlp(p["article_tower"], article.ravel(), relu))

    problem.assert_logits(logit)
    np.testing.assert_allclose(problem.index_products(), problem.scores().logits, atol=1e-5)


def test_dssm_is_a_scaled_cosine():
    problem = Problem("baselines.dssm", **DEEP)

    def tower(name, fields):
        return mlp(problem.p[name]["MLP_0"], np.tanh(fields.sum(0) + problem.p[name]["bias"]), np.tanh)

    def logit(b, c):
        query = tower("query", problem.channel(b, "news", TITLE_PROFILE))
        document = tower("document", problem.article(problem.batch.candidates[b, c], TITLE_PROFILE))
        return FIRST_COSINE_SCALE * np.exp(problem.p["gamma"]["log_scale"]) * cosine(query, document)

    problem.assert_logits(logit)
    np.testing.assert_allclose(problem.index_products(), problem.scores().logits, atol=1e-5)


def test_dmf_reads_the_users_row_of_clicks_and_reading_time():
    problem = Problem("baselines.dmf", dim=3, hidden=(8, 4))
    p, table, ids = problem.p, problem.tables["article"], problem.articles["article.article_id"][:, 0]
    ratings = [1, 1 + np.log(1.5), 1 + np.log(11), 1]  # no time, half a minute, ten minutes, unknown

    def tower(p, x):
        return mlp(p["MLP_0"], x, relu) @ p["Dense_0"]["kernel"]

    def logit(b, c):
        row = np.zeros(len(table))
        for a, rating in zip(problem.history(b), ratings, strict=False):
            row[ids[a]] += rating
        user = tower(p["user_tower"], row @ table[:, :3])
        article = tower(p["article_tower"], table[ids[problem.batch.candidates[b, c]], 3:])
        return FIRST_COSINE_SCALE * np.exp(p["scaled"]["log_scale"]) * cosine(user, article) + p["bias"]

    problem.assert_logits(logit)


@pytest.mark.parametrize("name", ["fm", "dssm", "deep_wide", "deepfm", "dkn"])
@pytest.mark.parametrize(("features", "fields"), [("title_profile", TITLE_PROFILE), ("title", TITLE_PROFILE[:1])])
def test_the_dan_papers_forms_read_only_what_it_gives_them(name, features, fields):
    needs = build(f"baselines.{name}", features=features).needs()
    assert (needs.fields, needs.channels) == (fields, ("news",))
