from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from newsjax.common.batches.batch import Batch
from newsjax.common.errors import UserError
from newsjax.common.features.schema import Field, Schema
from newsjax.configs import dan, dan_adressa
from newsjax.dan.model import DAN
from tests.dan import reference

SMALL = {"dim": 12, "type_dim": 5, "news_dim": 6, "filters": 2, "sequence_filter_size": (2, 3)}
FIELDS = (
    Field("article.title", "multivalent", 10, "word"),
    Field("article.profile", "multivalent", 40, "entity"),
    Field("article.profile_types", "multivalent", 40, "type"),
)
ARTICLES, ROWS = 12, 7


def build(history=4, fields=FIELDS, dtype=jnp.float32, sizes=SMALL, **changes):
    settings = {key: value for key, value in dan.get_config().model.items() if key != "name"}
    return DAN(Schema(fields, ("news", "search"), history), dtype, **settings | sizes | changes)


def example(model):
    """Random parameters and inputs. Request i has i clicks, and article 1 has neither title nor profile."""
    rng, history = np.random.default_rng(0), model.schema.history
    widths = {name: table.width for name, table in model.needs().tables.items()}
    tables = {name: np.pad(rng.normal(0, 0.5, (ROWS - 1, width)), ((1, 0), (0, 0))) for name, width in widths.items()}
    lengths = np.r_[0, 0, rng.uniform(0.3, 1.1, ARTICLES - 2)][:, None]
    articles = {
        field.name: rng.integers(1, ROWS, (ARTICLES, field.width)) * (np.arange(field.width) < lengths * field.width)
        for field in model.schema.fields
    }
    clicks = rng.integers(1, ARTICLES, (history + 1, history)) * np.tri(history + 1, history, -1, int)
    candidates = np.c_[rng.integers(2, ARTICLES, (history + 1, 2)), np.ones(history + 1, int)]
    inputs = tables, articles, Batch({}, {"news": clicks}, {}, candidates, {})
    shapes = jax.eval_shape(partial(model.init, train=False), jax.random.key(0), *inputs)
    params = jax.tree.map(lambda x: rng.normal(0, (x.size / x.shape[-1]) ** -0.5 if x.ndim > 1 else 1, x.shape), shapes)
    return params, *inputs


def apply(model, *inputs):
    return jax.jit(partial(model.apply, train=False))(*inputs)


VARIANTS = [
    {},
    {"sizes": {}, "history": 9},
    {"use_entities": False, "use_types": False},
    {"use_entities": False},
    {"use_types": False},
    {"fields": FIELDS[:1]},
    {"mapping": "none", "type_dim": 12},
    {"mapping": "linear"},
    {"mapping": "sigmoid"},
    {"attention": "printed"},
    {"attention": "uniform"},
    {"integration": "mul"},
    {"integration": "sum"},
    {"integration": "vec"},
    {"use_arnn": False},
    {"history": 1},
    {"history": 2},
    {"history": 11, "sequence_stride": (2, 1), "profile_stride": (3, 4), "title_filter": (1, 1), "news_dim": 16},
]


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_variant_equals_the_equations(changes):
    model = build(**changes)
    params, tables, articles, batch = inputs = example(model)
    scores = apply(model, *inputs)
    by_index = [{name: ids[index] for name, ids in articles.items()} for index in range(ARTICLES)]
    for (request, column), candidate in np.ndenumerate(batch.candidates):
        clicked = [by_index[index] for index in batch.history["news"][request, :request]]
        logit, alpha = reference.dan(model, params["params"], tables, clicked, by_index[candidate])
        np.testing.assert_allclose(scores.logits[request, column], logit, atol=2e-5)
        np.testing.assert_allclose(scores.history_weights[request, column, :request], alpha, atol=2e-5)
        assert not np.asarray(scores.history_weights)[request, column, request:].any()


@pytest.mark.parametrize(
    ("changes", "title", "profile"),
    [
        ({}, (2, 50, 8), (40, 50, 8)),
        ({"dim": 300, "title_filter": (1 / 3, 0.333), "profile_filter": (0.25, 1)}, (3, 100, 8), (20, 300, 8)),
        ({"use_types": False, "title_filter": (0.01, 0.001)}, (1, 1, 8), (20, 50, 8)),
    ],
)
def test_filters_are_fractions_of_their_input(changes, title, profile):
    pcnn = example(build(sizes={}, history=1, **changes))[0]["params"]["pcnn"]
    assert (pcnn["title_cnn"]["kernel"].shape, pcnn["profile_cnn"]["kernel"].shape) == (title, profile)


@pytest.mark.parametrize(("attention", "cancels"), [("printed", True), ("additive", False)])
def test_the_printed_equation_cancels_the_candidate(attention, cancels):
    model = build(attention=attention, use_arnn=False, fields=FIELDS[:1])
    spread = np.ptp(np.asarray(apply(model, *example(model)).history_weights), axis=1).max()
    assert spread < 1e-6 if cancels else spread > 1e-2


@pytest.mark.parametrize("integration", ["cnn", "sum", "vec", "mul"])
def test_padding_and_other_requests_cannot_change_a_score(integration):
    model = build(integration=integration, fields=FIELDS[:1])
    params, tables, articles, batch = example(model)
    run = partial(jax.jit(lambda *inputs: model.apply(*inputs, train=False).logits), params, tables)
    logits = run(articles, batch)
    filled = {name: np.r_[ids[5:6], ids[1:]] for name, ids in articles.items()}
    np.testing.assert_array_equal(run(filled, batch), logits)
    alone = np.zeros_like(batch.candidates)
    alone[3, 1] = batch.candidates[3, 1]
    history = {"news": batch.history["news"] * alone.any(1, keepdims=True)}
    assert run(articles, batch._replace(history=history, candidates=alone))[3, 1] == logits[3, 1]


@pytest.mark.parametrize(
    "changes", [{}, {"integration": "mul", "fields": FIELDS[:1]}, {"dtype": jnp.bfloat16}], ids=str
)
def test_empty_histories_and_articles_give_finite_gradients(changes):
    model = build(history=3, **changes)
    params, tables, articles, batch = example(model)

    def loss(params, tables):
        logits = model.apply(params, tables, articles, batch, train=True, rngs={"dropout": jax.random.key(0)}).logits
        return model.loss(logits, jnp.eye(*logits.shape), batch.candidates != 0), logits

    run = jax.jit(jax.grad(loss, (0, 1), has_aux=True))
    gradients, logits = run(params, tables)
    assert logits.dtype == jnp.float32
    assert all(np.isfinite(x).all() and np.any(x) for x in jax.tree.leaves((gradients, logits)))
    # With all parameters zero, so is every vector in the cosine.
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(run(jax.tree.map(np.zeros_like, params), tables)))


def test_bfloat16_is_close_to_float32():
    inputs = example(build())
    rough, exact = (apply(build(dtype=dtype), *inputs).logits for dtype in (jnp.bfloat16, jnp.float32))
    assert 0 < np.abs(rough - exact).max() < 0.05 * np.abs(exact).max()


def test_dropout_follows_its_key():
    model = build(history=1, fields=FIELDS[:1])
    inputs = example(model)
    run = jax.jit(lambda seed: model.apply(*inputs, train=True, rngs={"dropout": jax.random.key(seed)}).logits)
    np.testing.assert_array_equal(run(0), run(0))
    assert not np.allclose(run(0), run(1))


def test_needs_only_what_is_on_and_there():
    needs = build().needs()
    assert needs.channels == ("news",)
    assert {name: table.width for name, table in needs.tables.items()} == {"word": 12, "entity": 12, "type": 5}
    assert build(use_entities=False).needs().fields == ("article.title", "article.profile_types")
    assert list(build(fields=FIELDS[:1], mapping="none").needs().tables) == ["word"]


@pytest.mark.parametrize(
    "changes",
    [
        {"mapping": "relu"},
        {"attention": "off"},
        {"integration": "max"},
        {"dim": 0},
        {"title_filter": (2, 50)},
        {"profile_stride": (2,)},
        {"profile_stride": 2},
        {"title_pool": (0, 1)},
        {"sequence_filter_size": (0.5, 0.5)},
        {"dropout": 1.0},
        {"l2": float("nan")},
        {"word_scale": 0.0},
        {"type_dim": 5, "mapping": "none"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(changes):
    with pytest.raises(UserError, match=rf"model\.{next(iter(changes))} is .*must be"):
        build(**changes).needs()


def test_the_adressa_config_changes_the_protocol_alone():
    config = dan_adressa.get_config()
    assert config.model.to_dict() == dan.get_config().model.to_dict()
    assert (config.data.min_history, config.data.within_session, config.eval.threshold) == (9, True, 0.5)
    assert {(part.negatives, part.negatives_per_click) for part in (config.data, config.eval)} == {("uniform", 1)}
