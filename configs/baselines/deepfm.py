"""DeepFM.

python launch.py --config=configs/baselines/deepfm.py

On mind5k, 400 steps take a minute on one core, for an AUC of 0.59.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config("newsjax.baselines.deep.DeepFM", dim=32, hidden=(400, 400, 400), activation="relu", dropout=0.5)
