"""LightGBM on the DFM paper's features. gbdt_signals.py is the far stronger form that a practitioner would use.

python launch.py --config=configs/baselines/gbdt.py

On mind5k it takes 80 seconds on one core, for an AUC of 0.57.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config


def get_config() -> ConfigDict:
    trees = {"trees": 1000, "leaves": 31, "min_leaf": 100, "learning_rate": 0.05, "feature_fraction": 0.5}
    config = default_config("newsjax.baselines.gbdt.GBDT", signals=False, objective="binary", requests=100_000, **trees)
    config.data.update(history=50, history_days=90.0, entities=10)
    return config
