"""The factorization machine: the DFM paper's FM and the DAN paper's LibFM.

python launch.py --config=configs/baselines/fm.py

On mind5k it takes 90 seconds on one core, for an AUC of 0.62.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config("newsjax.baselines.factorization.FM", dim=32)
