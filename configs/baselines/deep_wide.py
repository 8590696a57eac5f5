"""Deep&Wide, which the DAN paper calls DeepWide.

python launch.py --config=configs/baselines/deep_wide.py

On mind5k, 400 steps take 80 seconds on one core, for an AUC of 0.59.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config(
        "newsjax.baselines.deep.DeepWide", dim=32, hidden=(1024, 512, 256), activation="relu", dropout=0.0
    )
