"""Logistic regression on DFM's features.

python launch.py --config=configs/baselines/lr.py

On mind5k it takes half a minute on one core, for an AUC of 0.51.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    config = field_config("newsjax.baselines.factorization.LR", scale=0.0, id_scale=0.0)
    config.train.learning_rate = 1e-2  # a weight reaches the logit through no layer that could enlarge it
    return config
