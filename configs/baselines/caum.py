"""CAUM.

python launch.py --config=configs/baselines/caum.py

On mind5k with data.text_model=auto, 600 steps take 10 minutes on one core, for an AUC of 0.63.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import text_config


def get_config() -> ConfigDict:
    config = text_config("newsjax.baselines.caum.CAUM", heads=16, head_dim=16, window=3, hidden=128)
    config.data.entities = 5
    config.train.learning_rate = 3e-4
    config.eval.pool_clicks = 100  # every candidate encodes the reader anew
    return config
