"""SVDFeature, the DFM paper's Eq. 2.

python launch.py --config=configs/baselines/svdfeature.py
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config("newsjax.baselines.factorization.SVDFeature", dim=32)
