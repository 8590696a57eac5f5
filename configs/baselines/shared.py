"""Settings that several baselines start from."""

from typing import Any

from ml_collections import ConfigDict

from common.settings import default_config

# The DFM paper tuned its lambdas for DFM's own small layers.
LIGHT_L2 = {"l2": 1e-5, "embedding_l2": 1e-5}
TOKENS = {"scale": 0.1, "embedding_l2": 0.0, "unknown_rate": 0.02}


def with_negatives(config: ConfigDict, negatives: int, *, clicks: int) -> ConfigDict:
    """Steps of `clicks` clicks, each with this many negatives."""
    config.data.negatives_per_click = negatives
    config.train.batch_size = clicks * (1 + negatives)
    return config


def text_config(model: str, **model_settings: Any) -> ConfigDict:
    """For a subclass of `baselines.text.TextTowers`."""
    config = default_config(model, **TOKENS, dim=300, query_dim=200, dropout=0.2, objective="softmax", **model_settings)
    config.data.history = 50
    config.data.title_words = 20
    config.train.learning_rate = 1e-3  # the papers' 1e-4 goes with GloVe vectors and millions of clicks
    return with_negatives(config, 4, clicks=64)
