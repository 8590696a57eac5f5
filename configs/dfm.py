"""DFM for ranking (Eq. 8), at the paper's settings.

python launch.py --config=configs/dfm.py
"""

from typing import Any

from ml_collections import ConfigDict

from common.settings import default_config

FIELDS = {
    "features": "dfm",
    "without": (),
    "l2": 1e-3,
    "embedding_l2": 2e-4,  # a tenth of the paper's; docs/dfm.md says why
    "scale": 0.05,
    "id_scale": 0.01,
    "unknown_rate": 0.02,
    "id_unknown_rate": 0.5,
}
FUSION = {"dim": 32, "depths": (3, 1, 0), "inception": True, "merged": True, "tau": 2.0, "activation": "tanh"}


def field_config(model: str, **model_settings: Any) -> ConfigDict:
    """The paper's features and training, for a subclass of `dfm.fields.FieldModel`."""
    config = default_config(model, **(FIELDS | model_settings))
    config.data.history = 50
    config.data.history_days = 90.0
    config.data.entities = 10
    config.data.negatives_per_click = 7
    config.train.batch_size = 1024
    return config


def get_config() -> ConfigDict:
    return field_config("dfm.model.Ranker", **FUSION, hidden=(32, 32))
