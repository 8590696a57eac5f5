"""SVDFeature, the DFM paper's Eq. 2.

python launch.py --config=configs/baselines/svdfeature.py

On mind5k it takes 90 seconds on one core, for an AUC of 0.63.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config("newsjax.baselines.factorization.SVDFeature", dim=32)
