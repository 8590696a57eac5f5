"""LSTUR.

python launch.py --config=configs/baselines/lstur.py

On mind5k with data.history=20, 150 steps take 2 minutes on one core, for an AUC of 0.59.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import text_config


def get_config() -> ConfigDict:
    return text_config(
        "newsjax.baselines.lstur.LSTUR",
        objective="softmax",
        filters=300,
        window=3,
        category_dim=100,
        join="ini",
        id_unknown_rate=0.5,
    )
