"""A small random problem, and float64 NumPy definitions that the tests of DFM and the baselines share."""

import importlib
import pkgutil
import zlib

import jax
import jax.numpy as jnp
import numpy as np

from newsjax.common.features.schema import Field, Schema
from newsjax.common.modeling.model import Batch

ROWS, ARTICLES, REQUESTS, CANDIDATES, HISTORY = 9, 16, 5, 3, 4
SCHEMA = Schema(
    (
        Field("article.article_id", "univalent", 1, "article"),
        Field("article.category", "univalent", 1, "category"),
        Field("article.title", "multivalent", 4, "word"),
        Field("article.title_length", "continuous"),
        Field("article.abstract", "multivalent", 5, "word"),
        Field("article.profile", "multivalent", 6, "entity"),
        Field("article.profile_types", "multivalent", 6, "type"),
        Field("user.user_id", "univalent", 1, "user"),
        Field("user.likes", "multivalent", 2, "user.likes"),
        Field("context.hour", "univalent", 1, "hour"),
        Field("context.activity", "continuous", 4),
        Field("candidate.position", "univalent", 1, "position"),
        Field("candidate.signals", "continuous", 2),
    ),
    ("news", "search"),
    HISTORY,
    ("search",),
)
DFM_ARTICLE = ("article.article_id", "article.category", "article.title", "article.title_length")


def build(config, schema=SCHEMA, dtype=jnp.float32, **changes):
    settings = importlib.import_module(f"newsjax.configs.{config}").get_config().model.to_dict() | changes
    return pkgutil.resolve_name(settings.pop("name"))(schema, dtype, **settings)


def _rng(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def _ids(name, shape, rows):
    """Lists of every length from none to full, padding last."""
    lengths = (np.arange(np.prod(shape[:-1])) + len(name)).reshape(shape[:-1]) % (shape[-1] + 1)
    return (_rng(name).integers(1, rows, shape) * (np.arange(shape[-1]) < lengths[..., None])).astype(np.int32)


class Problem:
    """A model with only what it declared, and random values for every parameter, biases included."""

    def __init__(self, config, schema=SCHEMA, **changes):
        self.model, self.schema = build(config, schema, **changes), schema
        needs = self.model.needs()
        self.tables = {name: _rng(name).normal(0, 0.5, (ROWS, t.width)) for name, t in needs.tables.items()}
        for table in self.tables.values():
            table[0] = 0

        def values(scopes, *shape):
            return {
                field.name: _rng(field.name).normal(size=(*shape, field.width))
                if field.kind == "continuous"
                else _ids(field.name, (*shape, field.width), ROWS)
                for field in map(schema.__getitem__, needs.fields)
                if field.scope in scopes
            }

        self.articles = values(["article"], ARTICLES)
        seconds = np.tile([0, 30, 600, np.nan], (REQUESTS, 1))
        self.batch = Batch(
            values(["user", "context"], REQUESTS),
            {name: _ids(name, (REQUESTS, HISTORY), ARTICLES) for name in needs.channels},
            {name: dict.fromkeys(needs.event_values, seconds) for name in needs.channels},
            _rng("candidates").integers(1, ARTICLES, (REQUESTS, CANDIDATES), np.int32),
            values(["candidate"], REQUESTS, CANDIDATES),
        )
        shapes = jax.eval_shape(lambda *x: self.model.init(jax.random.key(0), *x, train=False), *self.inputs)
        rng = _rng("parameters")
        self.p = jax.tree.map(lambda x: np.asarray(rng.normal(0, 0.4, x.shape)), shapes["params"])
        self._apply = jax.jit(self.apply, static_argnames="train")

    @property
    def inputs(self):
        return self.tables, self.articles, self.batch

    def apply(self, p, *inputs, train=False):
        return self.model.apply({"params": p}, *inputs, train=train, rngs={"dropout": jax.random.key(0)})

    def scores(self, *, train=False, **batch_changes):
        return self._apply(self.p, self.tables, self.articles, self.batch._replace(**batch_changes), train=train)

    def index_products(self):
        """What a search of the index would score."""

        def vectors(p, tables, articles, batch):
            model = self.model.bind({"params": p})
            encoded = model.encode_articles(tables, articles, train=False)
            blind = batch._replace(candidates=None, candidate=None)
            return model.encode_user(tables, encoded, blind), model.article_vectors(encoded)

        users, articles = map(np.asarray, jax.jit(vectors)(self.p, *self.inputs))
        return np.take_along_axis(users @ articles.T, self.batch.candidates, 1)

    def assert_logits(self, formula, **options):
        """`formula(b, c)` is the logit of one request's candidate."""
        expected = [[formula(b, c) for c in range(CANDIDATES)] for b in range(REQUESTS)]
        np.testing.assert_allclose(self.scores(**options).logits, expected, rtol=2e-4, atol=2e-5)

    def rows(self, name, ids):
        return self.tables[self.schema[name].vocabulary][ids[ids != 0]]

    def field(self, name, value):
        field = self.schema[name]
        if field.kind == "continuous":
            return dense(self.p[f"embeddings_{field.scope}"][name], value)
        return mean(self.rows(name, value))

    def article(self, a, names=DFM_ARTICLE):
        return np.array([self.field(name, self.articles[name][a]) for name in names])

    def history(self, b, channel="news"):
        return [a for a in self.batch.history[channel][b] if a]

    def channel(self, b, channel, names=DFM_ARTICLE):
        names = ("article.title",) if channel == "search" else names
        return mean(np.array([self.article(a, names) for a in [0, *self.history(b, channel)]])[1:])

    def request(self, b, *names):
        return np.array([self.field(name, self.batch.request[name][b]) for name in names])

    def profile(self, b):
        return self.request(b, "user.user_id", "user.likes")

    def context(self, b):
        return self.request(b, "context.hour", "context.activity")

    def user(self, b):
        return np.concatenate([self.profile(b), self.channel(b, "news"), self.channel(b, "search")])

    def all_fields(self, b, c):
        """[fields, width]: the user's, the context's, the article's and the position."""
        position = self.field("candidate.position", self.batch.candidate["candidate.position"][b, c])
        return np.concatenate([self.user(b), self.context(b), self.article(self.batch.candidates[b, c]), [position]])


def mean(rows):
    return rows.sum(0) / max(len(rows), 1)


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def cosine(a, b):
    return a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30)


def dense(p, x):
    return x @ p["kernel"] + p.get("bias", 0)


def mlp(p, x, activation):
    for layer in range(sum(name.startswith("Dense") for name in p)):
        x = activation(dense(p[f"Dense_{layer}"], x))
    return x


def plain_network(p, fields, activation):
    """A PairNetwork as it is defined: whole layers over all the fields joined."""
    kernel = np.concatenate([p[part]["kernel"] for part in ("request", "article", "pair")])
    x = fields.ravel() @ kernel + p["request"]["bias"]
    for layer in range(len(p) - 3):
        x = dense(p[f"layers_{layer}"], activation(x))
    return x.item()
