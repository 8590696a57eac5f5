"""DFM for ranking (Eq. 8), at the paper's settings.

python launch.py --config=configs/dfm.py
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import FUSION, field_config


def get_config() -> ConfigDict:
    return field_config("newsjax.dfm.model.Ranker", **FUSION, hidden=(32, 32))
