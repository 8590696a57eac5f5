"""The factorization machine: the DFM paper's FM and the DAN paper's LibFM.

python launch.py --config=configs/baselines/fm.py
"""

from ml_collections import ConfigDict

from configs.baselines.shared import LIGHT_L2
from configs.dfm import field_config


def get_config() -> ConfigDict:
    return field_config("baselines.factorization.FM", **LIGHT_L2, dim=32)
