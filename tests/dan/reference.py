"""DAN's equations in float64 NumPy, one sample at a time, with no padded history and no speed tricks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def dense(p, x):
    return x @ p["kernel"] + p.get("bias", 0)


def cnn(p, z, stride, pool, pool_stride, real_rows=None):
    windows = sliding_window_view(z, p["kernel"].shape[:2])[:: stride[0], :: stride[1]]
    m = np.maximum(np.einsum("ijab,abf->ijf", windows, p["kernel"]) + p["bias"], 0)
    if real_rows is not None:
        m[np.arange(len(m)) * stride[0] >= real_rows] = 0
    pooled = sliding_window_view(m, np.minimum(pool, m.shape[:2]), (0, 1))[:: pool_stride[0], :: pool_stride[1]]
    return pooled.max((-2, -1)).ravel()


def pcnn(c, p, tables, article):
    def mapped(g):
        if c.mapping == "none" or g == 0:
            return tables["type"][g] if g else np.zeros(c.dim)
        linear = dense(p["mapping"], tables["type"][g])
        return {"linear": linear, "tanh": np.tanh(linear), "sigmoid": sigmoid(linear)}[c.mapping]

    title = tables["word"][article["article.title"]]
    parts = [cnn(p["title_cnn"], title, c.title_stride, c.title_pool, c.title_pool_stride)]
    profile = []
    for e, g in zip(article.get("article.profile", ()), article.get("article.profile_types", ()), strict=True):
        profile += [tables["entity"][e]] if c.use_entities else []
        profile += [mapped(g)] if c.use_types else []
    if profile:
        parts.append(cnn(p["profile_cnn"], np.array(profile), c.profile_stride, c.profile_pool, c.profile_pool_stride))
    return dense(p["projection"], np.concatenate(parts))


def ann(c, p, items, query):
    if c.attention == "uniform":
        logits = np.zeros(len(items))
    elif c.attention == "printed":
        logits = (np.tanh(dense(p["w_key"], items)) + np.tanh(dense(p["w_query"], query))) @ p["v"]
    else:
        logits = np.tanh(dense(p["w_key"], items) + dense(p["w_query"], query)) @ p["v"]
    alpha = np.exp(logits) / np.exp(logits).sum()
    return alpha @ items, alpha


def arnn(c, p, items):
    cell, h = 0, [np.zeros(c.news_dim)]
    for item in items:
        i, f, g, o = np.split(dense(p["gates"], item) + dense(p["lstm"]["recurrent"], h[-1]), 4)
        cell = sigmoid(f + 1) * cell + sigmoid(i) * np.tanh(g)
        h.append(sigmoid(o) * np.tanh(cell))
    s = np.array([ann(c, p.get("ann"), np.array(h[1 : j + 1]), h[j])[0] for j in range(2, len(h))])
    if c.integration in ("sum", "mul"):
        return s.sum(0) if c.integration == "sum" else s.prod(0)
    full = np.pad(s, ((0, c.schema.history - 1 - len(s)), (0, 0)))
    if c.integration == "cnn":
        full = cnn(p["cnn"], full, c.sequence_stride, c.sequence_pool, c.sequence_pool_stride, len(s))
    return dense(p["projection"], full.ravel())


def dan(c, p, tables, clicked, candidate):
    """The logit and the attention weights, for the settings `c` and articles given as their fields."""
    items = np.array([pcnn(c, p["pcnn"], tables, article) for article in clicked]).reshape(-1, c.news_dim)
    target = pcnn(c, p["pcnn"], tables, candidate)
    interest, alpha = ann(c, p.get("ann"), items, target)
    head = p["similarity"]
    user = head["user_bias"] + dense(head["from_interest"], interest)
    if c.use_arnn and len(items) >= 2:
        user += dense(head["from_sequence"], arnn(c, p["arnn"], items))
    return head["scale"] * user @ target / np.linalg.norm(user) / np.linalg.norm(target) + head["bias"], alpha
