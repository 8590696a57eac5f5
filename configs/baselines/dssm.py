"""DSSM on titles and profiles, with the clicked articles as the query.

python launch.py --config=configs/baselines/dssm.py

On mind5k it takes 2 minutes on one core, for an AUC of 0.61.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config, with_negatives


def get_config() -> ConfigDict:
    config = field_config(
        "newsjax.baselines.matching.DSSM",
        features="title_profile",
        dim=300,
        hidden=(300, 128),
        activation="tanh",
        objective="softmax",
    )
    return with_negatives(config, 4, clicks=256)
